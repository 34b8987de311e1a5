use insta::assert_snapshot;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::shell::Shell;

#[test]
fn a_sheet_gives_the_same_version_as_its_csv() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write_column(0, 0, ["Read me", "Heights are in metres."]).unwrap();
    let sheet = workbook.add_worksheet();
    let styled = |code| Format::new().set_num_format(code);
    let time = |text| ExcelDateTime::parse_from_str(text).unwrap();
    sheet.write(0, 0, "Street trees").unwrap();
    sheet.write_row(2, 0, ["id", "zip", "height", "planted", "seen", "old", "note"]).unwrap();
    sheet.write(3, 0, 1).unwrap().write_with_format(3, 1, 501, &styled("[$-409]00000;@")).unwrap();
    sheet.write_with_format(3, 2, 1.234, &styled("0.0")).unwrap();
    sheet.write_with_format(3, 3, time("2026-04-03"), &styled("mm/dd/yy")).unwrap();
    sheet.write_with_format(3, 4, time("2026-04-03 09:30"), &styled("d-m-y h:mm")).unwrap();
    sheet.write(3, 5, true).unwrap().write(3, 6, "two\nlines, \"quoted\"").unwrap();
    sheet
        .write(5, 0, "b")
        .unwrap()
        .write_with_format(5, 1, 21340001, &styled(r"00000\-0000"))
        .unwrap();
    sheet.write_with_format(5, 3, -18198, &styled("yyyy-mm-dd")).unwrap();

    let (shell, other) = (Shell::new(), Shell::new());
    shell.write("t.xlsx", workbook.save_to_buffer().unwrap()).ok("import t.xlsx");
    let csv = "id,zip,height,planted,seen,old,note\n\
        1,00501,1.234,2026-04-03,2026-04-03 09:30:00,true,\"two\nlines, \"\"quoted\"\"\"\nb,02134-0001,,1850-03-04,,,\n";
    other.import(csv);
    assert_eq!(shell.ok("export --format csv"), csv);
    assert_eq!(shell.version(), other.version());
}

#[test]
fn a_workbook_that_is_unclear_or_damaged_is_refused() {
    let mut workbook = Workbook::new();
    for (name, ids) in [("Oaks", ["a\nb", "c"]), ("Old elms", ["a\nb", "a\nb"])] {
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        sheet.write(0, 0, "id").unwrap().write_column(1, 0, ids).unwrap();
    }
    let (shell, bytes) = (Shell::new(), workbook.save_to_buffer().unwrap());
    shell.write("trees.xlsx", &bytes).write("cut.xlsx", &bytes[..bytes.len() / 2]);
    shell.write("old.xls", [0xD0, 0xCF, 0x11, 0xE0, 0xA1]).write("t.csv", "id\na\n");
    assert_snapshot!(shell.transcript(
        "import trees.xlsx
         import trees.xlsx --sheet ashes
         import trees.xlsx --sheet 'Old elms'
         import trees.xlsx --type oaks
         import cut.xlsx
         import old.xls
         import t.csv --sheet Oaks"
    ));
}
