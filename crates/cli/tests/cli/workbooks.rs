use insta::assert_snapshot;
use rust_xlsxwriter::Workbook;

use crate::shell::Shell;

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
