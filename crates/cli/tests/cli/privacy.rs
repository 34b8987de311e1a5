//! What the commands say of private records.

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn access_and_the_four_rules_of_semver() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.write("more.csv", "id,n,phone\nc,3,555\n").write("open.json", "{}");
    assert_snapshot!(shell.transcript(
        "publish --dry-run
         publish site
         access private t b
         diff
         publish --dry-run
         publish
         prove t b
         import more.csv --type t --update --private
         import more.csv --type t --update --private --public-columns
         access public t b
         publish --dry-run
         publish
         meta set licence CC0-1.0
         meta
         publish --dry-run
         publish
         access private t
         access public t a
         schema set t open.json
         show
         export --format csv
         rm t nobody"
    ));
}
