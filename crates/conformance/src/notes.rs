//! Signed notes, cosignatures and the witness protocol.

use attestory_tlog::witness::Witness;
use attestory_tlog::{Cosigner, MemoryStore, Note, Signature, Signer, Verifier};
use serde_json::Value;

use crate::report::{Outcome, Report, same};
use crate::vector::Vector;

pub(crate) fn check_notes(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    report.refuse_others(&file, &["verifiable", "parseOnly"]);
    file.get("verifiable").inspect(|list| report.each("verifiable", list, verifiable));
    file.get("parseOnly")
        .inspect(|list| report.each("parseOnly", list, |case| parsed(case).map(drop)));
    Ok(())
}

fn parsed(case: &Value) -> Outcome<Note> {
    let note: Note = case["note"].text()?.parse()?;
    same("the note written again", &note.to_string(), &case["note"])?;
    if let Some(time) = case.get("cosignatureTimestamp") {
        same(
            "the time",
            note.signatures().iter().find_map(Signature::timestamp),
            Some(time.number()?),
        )?;
    }
    Ok(note)
}

fn verifiable(case: &Value) -> Outcome {
    let note = parsed(case)?;
    let changed: Note = format!("x{note}").parse()?;
    for text in [&case["verifierKey"]].into_iter().chain(case.get("cosignerKey")) {
        let key: Verifier = text.text()?.parse()?;
        same("the key written again", &key.to_string(), text)?;
        note.signature_by(&key)?.ok_or("the key's signature is not found")?;
        same("whether another text verifies", changed.signature_by(&key).is_ok(), false)?;
    }
    if let Some(secret) = case.get("testSignerKey") {
        let signer: Signer = secret.text()?.parse()?;
        same(
            "our signature",
            signer.sign(note.text())?.signatures().first(),
            note.signature_by(&signer.verifier())?,
        )?;
    }
    Ok(())
}

pub(crate) fn check_witness(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    report.refuse_others(
        &file,
        &["logVerifierKey", "witnessVerifierKey", "witnessSeedHex", "exchanges"],
    );
    let key: Verifier = file["witnessVerifierKey"].text()?.parse()?;
    let seed = const_hex::decode_to_array(file["witnessSeedHex"].text()?)?;
    let cosigner = Cosigner::from(Signer::from_seed(key.name(), &seed)?);
    same("the witness's key", cosigner.verifier(), key)?;
    let witness =
        Witness::open(MemoryStore::new(), cosigner, vec![file["logVerifierKey"].text()?.parse()?])?;

    report.each("exchange", &file["exchanges"], |case| {
        let expected = case["response"].as_str().unwrap_or("");
        let time = expected.lines().find_map(|line| line.parse::<Signature>().ok()?.timestamp());
        let response = witness.add_checkpoint(case["request"].text()?, time.unwrap_or(1));
        same("the status", &response.status, &case["status"])?;
        // The protocol leaves the body of any other refusal open.
        if matches!(response.status, 200 | 409) {
            same("the body", response.body.as_str(), expected)?;
            same("its type", &response.content_type, &case["contentType"])?;
        }
        Ok(())
    });
    Ok(())
}
