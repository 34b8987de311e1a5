"""Writes a small database and two small workbooks to the current folder, as seeds."""

import sqlite3
import zipfile

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
XLSX = {
    "_rels/.rels": f"""<Relationships><Relationship Id="a" Type="{OFFICE}/officeDocument"
        Target="xl/workbook.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook xmlns:r="{OFFICE}"><sheets>
        <sheet name="t" sheetId="1" r:id="a"/></sheets></workbook>""",
    "xl/_rels/workbook.xml.rels": f"""<Relationships><Relationship Id="a"
        Type="{OFFICE}/worksheet" Target="worksheets/sheet1.xml"/></Relationships>""",
    "xl/worksheets/sheet1.xml": """<worksheet><sheetData>
        <row r="1"><c r="A1" t="inlineStr"><is><t>id</t></is></c></row>
        <row r="2"><c r="A2"><v>1.5</v></c></row></sheetData></worksheet>""",
}
ODS = {
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest:manifest/>",
    "content.xml": """<office:document-content><table:table table:name="t">
        <table:table-row><table:table-cell office:value-type="string"><text:p>id</text:p>
        </table:table-cell></table:table-row><table:table-row table:number-rows-repeated="1">
        <table:table-cell office:value-type="float" office:value="1.5"/></table:table-row>
        </table:table></office:document-content>""",
}

for name, parts in [("t.xlsx", XLSX), ("t.ods", ODS)]:
    with zipfile.ZipFile(name, "w") as archive:
        for path, text in parts.items():
            archive.writestr(path, text)

sqlite3.connect("t.db").executescript(
    """pragma page_size = 512; create table t (id integer primary key, a text, b blob);
    insert into t values (1, 'x', x'00'), (2, null, 1.5);"""
)
