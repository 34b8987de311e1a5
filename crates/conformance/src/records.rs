//! Record lines under the input rules, and schemas under the validation dialect.

use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Record, Schema};
use serde_json::Value;

use crate::report::{Outcome, Report, same};
use crate::vector::{Vector, raw_members};

fn each_line(report: &mut Report, file: &str, check: impl Fn(&str) -> Outcome) -> Outcome {
    for (line, number) in file.split('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        report.case(format_args!("line {number}"), || check(line));
    }
    Ok(())
}

pub(crate) fn check_lines(report: &mut Report, file: &str) -> Outcome {
    each_line(report, file, |text| {
        let case: Value = serde_json::from_str(text)?;
        check_line(case["line"].text()?, &case)
    })
}

pub(crate) fn check_line(line: &str, case: &Value) -> Outcome {
    let record = match (Record::parse(line), case["ok"].flag()?) {
        (Ok(record), true) => record,
        (Ok(_), false) => return Err(format!("it is accepted, expected {}", case["error"]).into()),
        (Err(error), _) => return same("the code", error.code.as_str(), &case["error"]),
    };
    case.get("canonical")
        .map_or(Ok(()), |expected| same("the canonical form", &record.canonical(), expected))?;
    same("the hash", record.entry().hash, Some(case["hash"].text()?.parse()?))
}

pub(crate) fn check_schemas(report: &mut Report, file: &str) -> Outcome {
    each_line(report, file, |text| {
        let case = raw_members(text)?;
        let member = |name: &str| {
            case.get(name).map(|raw| raw.get()).ok_or_else(|| format!("the vector lacks {name}"))
        };
        let schema = Schema::parse(member("schema")?);
        let is_ok: bool = member("schemaOk")?.parse()?;
        let schema = match (schema, is_ok) {
            (Ok(_), false) => return Err("the schema is accepted".into()),
            (Err(_), false) => return Ok(()),
            (schema, true) => schema?,
        };
        if !case.contains_key("valid") {
            return Ok(());
        }
        match (
            schema.validate(Parser::default().parse(member("data")?, Rules::Stored)?),
            member("valid")?.parse()?,
        ) {
            (Ok(()), false) => Err("the data is accepted".into()),
            (Err(violation), true) => Err(violation.into()),
            _ => Ok(()),
        }
    })
}
