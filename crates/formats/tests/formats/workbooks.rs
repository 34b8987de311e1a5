//! Excel workbooks.

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::table::Table;

#[test]
fn a_sheet_is_read_like_its_csv() {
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

    let table = Table::of(workbook.save_to_buffer().unwrap());
    let csv = "id,zip,height,planted,seen,old,note\n\
        1,00501,1.234,2026-04-03,2026-04-03 09:30:00,true,\"two\nlines, \"\"quoted\"\"\"\nb,02134-0001,,1850-03-04,,,\n";
    assert_eq!(table.csv(), csv);
    assert_eq!(table, Table::of(csv));
}
