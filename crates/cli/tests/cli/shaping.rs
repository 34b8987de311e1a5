use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn remembered_flags_are_shown_and_forgotten() {
    let shell = Shell::new();
    shell
        .write("t.csv", "id,Weight,seen\na,NA,1\nb,2,1\n")
        .write("bad.csv", "id,kg\na,=1+1\nb,3\n");
    assert_snapshot!(shell.transcript(
        "import t.csv --ignore seen --null kg=NA --rename Weight=kg
         shaping
         --json shaping t
         shaping t --forget footer
         shaping t --forget ignore=seen --forget null
         shaping t
         import bad.csv --type t --rejects rejects.csv
         import t.csv --rows data"
    ));
    let expected = "file,line,id,column,code,cause,row\nbad.csv,2,a,kg,type_change,";
    assert!(std::fs::read_to_string(shell.path("rejects.csv")).unwrap().starts_with(expected));
}

#[test]
fn each_table_of_a_folder_can_have_its_own_key() {
    let shell = Shell::new();
    std::fs::create_dir(shell.path("feed")).unwrap();
    shell.write("feed/stops.csv", "a,b,c\n1.5,1,1\n1.5,1,2\n").write("feed/taps.csv", "at\n1\n1\n");
    assert_snapshot!(shell.transcript(
        "import feed --key stops=b,c
         import feed --key stop=b,c --key taps=
         import feed --key stops=b,c --key taps="
    ));
}
