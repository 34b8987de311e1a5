//! Column types, inferred from the cells.

use crate::table::Table;

#[test]
fn inference_loses_no_value() {
    for csv in [
        "id,p,q\n7, ,\n",
        "id,shelf\n007,0040\n7,40\n",
        "id,code,word\na,0E0,NA\nb,1E2,NAN\nc,X7,INF\n",
        "id,code,phone,card,exact\na,0E0,+441234,4111111111111111,0.12345678901234567890\nb,1E2,+1555,1,1\n",
        "id,text\n\"a\nb\",\"say \"\"hi\"\",\r\n\u{feff}twice\"\n\u{feff}z,5 inch\n",
    ] {
        assert_eq!(Table::of(csv).csv(), csv);
    }
}

#[test]
fn inference_reads_every_row() {
    let rows = String::from_iter((0..100_000).map(|n| format!("r{n},4,4,4\n")));
    let table = Table::of(format!("id,depth,size,shelf\n{rows}x,-2,4.5,04\ny,,4,4\n"));
    let types =
        ["depth", "size", "shelf"].map(|name| table.schema["properties"][name]["type"].clone());
    assert_eq!(types, ["integer", "number", "string"]);
    assert_eq!(table.records["r0"], r#"{"depth":4,"id":"r0","shelf":"4","size":4}"#);
}
