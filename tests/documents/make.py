"""Makes the documents in this folder from the text below and `details.html`.

It needs LibreOffice, Chromium, pdftoppm and qpdf.

The tests use the files as they are committed. Run this only to change what they say.
"""

import html
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TITLE = "Register of suppliers"
FILLER = "This paragraph only takes up room in its column, so that the entries after it fall on other lines and pages."
# `~` is a space at which a line is made to break, and `^` a place at which a word is.
ENTRIES = [
    "Société Générale d'Édition has a retention period of seven years. Its staff numbers 1,200.",
    "The office of Fjord Affiliated Finance confirms a retention period of five years for official files.",
    "After a long review by its own auditors, the board of Northwind~Traders set retention at ninety days.",
    "A supplier of paper to every branch, Inter^national Pulp, keeps to a retention period of two years.",
    "Müller & Söhne sells hinges, and would not say for how long it keeps anything.",
]
TABLE = [
    ["Supplier", "Retention", "Staff"],
    ["Bolt Works", "three years", "45"],
    ["Čapek Robotics and Mechanical Assembly", "eleven months", "310"],
    ["Dune", "=1+1 years", "8"],
]
# This one is broken across pages, with a footer between its halves.
LAST = ["The register's last entry is for Zenith", "Optics, whose retention period is ten years."]
PARAGRAPHS = [part for entry in ENTRIES for part in (entry, FILLER, FILLER)]
ITEMS = [["Suppliers to check"], [], ["Id", "Supplier name", "Country"], ["1", "Bolt Works", "NL"], []]
ITEMS += [["2", "Müller & Söhne", "DE"], ["3", "Acme, Inc.", "US"], ["4", "1848", "FR"]]

OFFICE = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{space}:1.0"'
    for name, space in [(name, name) for name in ["office", "style", "text", "table"]] + [("fo", "xsl-fo-compatible")]
)


def plain() -> str:
    paragraphs = [text.replace("~", " ").replace("^", "") for text in PARAGRAPHS]
    table = "\n".join(f"| {' | '.join(row)} |" for row in TABLE)
    return "\n\n".join([TITLE, *paragraphs, table, " ".join(LAST)]) + "\n"


def web_page(for_print: bool) -> str:
    space, hyphen = ("<br>", "-<br>") if for_print else ("\n", "&shy;")
    body = "".join(f"<p>{html.escape(text).replace('~', space).replace('^', hyphen)}</p>\n" for text in PARAGRAPHS)
    rows = "".join(f"<tr>{''.join(f'<td>{cell}' for cell in row)}\n" for row in TABLE)
    style = "body { font: 14pt 'Linux Libertine O' } div { columns: 2; text-align: justify } td { padding: 4px 20px }"
    style += " table { width: 30em } @page { @bottom-center { content: 'Page ' counter(page) } }"
    last = ('</p><p style="break-before: page">' if for_print else " ").join(LAST)
    return (
        f'<!doctype html>\n<meta charset="utf-8">\n<style>{style}</style>\n'
        f"<script>let hidden = 'Echo has a retention period';</script>\n<h1>{TITLE}</h1>\n<div>\n{body}</div>\n"
        f"<table>\n{rows}</table>\n<p>{last}</p>\n"
    )


def office_table(rows: list[list[str]]) -> str:
    def cell(text: str) -> str:
        kind = f'office:value-type="float" office:value="{text}"' if text.isdigit() else 'office:value-type="string"'
        return f"<table:table-cell {kind}><text:p>{html.escape(text)}</text:p></table:table-cell>"

    body = "".join(f"<table:table-row>{''.join(map(cell, row or ['']))}</table:table-row>" for row in rows)
    return f'<table:table><table:table-column table:number-columns-repeated="3"/>{body}</table:table>'


def office_file(kind: str, styles: str, body: str) -> str:
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {OFFICE} office:version="1.2" '
        f'office:mimetype="application/vnd.oasis.opendocument.{kind}">{styles}'
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document>"
    )


def text_document(for_print: bool) -> str:
    hyphen = "-<text:line-break/>" if for_print else "\u00ad"
    texts = [html.escape(text).replace("~", "<text:line-break/>").replace("^", hyphen) for text in PARAGRAPHS]
    styles = """<office:styles><style:default-style style:family="paragraph">
        <style:text-properties fo:font-family="'Linux Libertine O'" fo:font-size="14pt"/></style:default-style>
        <style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph">
        <style:text-properties fo:font-size="26pt"/></style:style></office:styles><office:automatic-styles>
        <style:style style:name="two" style:family="section"><style:section-properties>
        <style:columns fo:column-count="2" fo:column-gap="1cm"/></style:section-properties></style:style>
        <style:style style:name="last" style:family="paragraph"><style:paragraph-properties fo:break-before="page"/>
        </style:style><style:page-layout style:name="page"/></office:automatic-styles><office:master-styles>
        <style:master-page style:name="Standard" style:page-layout-name="page"><style:footer>
        <text:p>Page <text:page-number/></text:p></style:footer></style:master-page></office:master-styles>"""
    body = f'<text:h text:style-name="Heading_20_1" text:outline-level="1">{TITLE}</text:h>'
    body += '<text:section text:style-name="two" text:name="entries">'
    body += "".join(f"<text:p>{text}</text:p>" for text in texts) + "</text:section>"
    last = ('</text:p><text:p text:style-name="last">' if for_print else " ").join(LAST)
    return office_file("text", styles, f"{body}{office_table(TABLE)}<text:p>{last}</text:p>")


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


def convert(name: str, content: str, into: str) -> None:
    Path(name).write_text(content)
    made = Path(name).with_suffix(Path(into).suffix)
    flags = [f"-env:UserInstallation=file://{Path.cwd()}/office", "--convert-to", made.suffix[1:]]
    run("soffice", *flags, *["--infilter=HTML (StarWriter)"] * name.endswith(".html"), name)
    shutil.move(made, HERE / into)


def print_page(content: str, into: str) -> None:
    Path("page.html").write_text(content)
    flags = ["--headless", "--disable-background-networking", "--no-pdf-header-footer", "--user-data-dir=chromium"]
    run("chromium", *flags, *["--no-sandbox"] * (os.geteuid() == 0), f"--print-to-pdf={HERE / into}", "page.html")


def main() -> None:
    (HERE / "plain.txt").write_text(plain())
    (HERE / "page.html").write_text(web_page(for_print=False))
    convert("register.fodt", text_document(for_print=True), "libreoffice.pdf")
    convert("register.fodt", text_document(for_print=False), "libreoffice.docx")
    convert("items.fods", office_file("spreadsheet", "", office_table(ITEMS)), "items.xlsx")
    print_page(web_page(for_print=True), "chromium.pdf")
    # This page has footnote marks, a header of two rows, empty cells, and labels on lines of their own.
    details = (HERE / "details.html").read_text()
    convert("details.html", details, "details.docx")
    convert("details.html", details, "details.pdf")

    run("pdftoppm", "-r", "40", "-mono", "-png", "-singlefile", HERE / "libreoffice.pdf", "scan")
    typed = "<p style='font-family: sans-serif'>Ivy has a retention period of one day.</p>"
    print_page(
        typed + '<img src="scan.png" style="display: block; width: 90%; break-before: page">', "half-scanned.pdf"
    )
    run("qpdf", "--encrypt", "secret", "secret", "256", "--", HERE / "libreoffice.pdf", HERE / "password.pdf")
    run(
        "qpdf", "--encrypt", "", "secret", "256", "--modify=none", "--", HERE / "libreoffice.pdf", HERE / "no-edits.pdf"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
