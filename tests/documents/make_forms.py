"""Makes the documents in `forms/`, and `sheets.xlsx`. It needs reportlab, pikepdf, python-docx and openpyxl.

The tests use the files as they are committed. Run this only to change what they say.
"""

import io
from pathlib import Path

import docx
import openpyxl
import pikepdf
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches
from PIL import Image
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

HERE = Path(__file__).resolve().parent
FORMS = HERE / "forms"
ANSWERS = {"Retention": "seven years", "Staff": "120", "Country": "Norway"}


def questionnaire(answers: dict[str, str], labels_above: bool = False, as_text: bool = False) -> pikepdf.Pdf:
    """Every label is drawn before any answer."""
    file = io.BytesIO()
    page = Canvas(file)
    page.setFont("Helvetica", 11)
    page.drawString(72, 780, "Please fill in each box, and send this form back within ten days.")
    places = [(72 + 150 * number, 740) if labels_above else (72, 740 - 24 * number) for number in range(len(answers))]
    for label, (x, y) in zip(answers, places, strict=True):
        page.drawString(x, y, label if labels_above else f"{label}:")
    page.drawString(72, 640, "Certified:")
    page.drawString(170, 640, "yes")
    page.drawString(230, 640, "no")
    for (label, answer), (x, y) in zip(answers.items(), places, strict=True):
        x, y = (x, y - 20) if labels_above else (150, y)
        if as_text:
            page.drawString(x, y, answer)
        elif label == "Country":
            page.acroForm.choice(name=label, value="NO", options=[(answer, "NO")], x=x, y=y - 6, width=120, height=20)
        else:
            page.acroForm.textfield(name=label, value=answer, x=x, y=y - 6, width=120, height=20, fontSize=11)
    page.acroForm.checkbox(name="yes", checked=False, x=152, y=637, size=12)
    page.acroForm.checkbox(name="no", checked=True, x=212, y=637, size=12)
    page.acroForm.textfield(name="secret", fieldFlags="password", x=72, y=560)
    page.save()
    return pikepdf.open(file)


def make_questionnaires() -> None:
    questionnaire(ANSWERS).save(FORMS / "filled.pdf")
    questionnaire(ANSWERS, labels_above=True).save(FORMS / "stacked.pdf")
    questionnaire(ANSWERS, as_text=True).save(FORMS / "printed.pdf")
    questionnaire(ANSWERS | {"Retention": ""}).save(FORMS / "blank.pdf")

    # Many programs store a value, and leave it to the viewer to draw.
    undrawn = questionnaire(ANSWERS | {"Retention": "an old answer"})
    retention, staff, *_, secret = undrawn.Root.AcroForm.Fields
    retention.V = ANSWERS["Retention"]
    secret.V = "hunter2"
    del staff.AP
    undrawn.Root.AcroForm.NeedAppearances = True
    undrawn.save(FORMS / "undrawn.pdf")

    flattened = questionnaire(ANSWERS)
    flattened.flatten_annotations()
    flattened.save(FORMS / "flattened.pdf")

    attached = questionnaire(ANSWERS)
    attached.attachments["annex.txt"] = b"More answers"
    attached.save(FORMS / "attached.pdf")

    xfa = questionnaire({})
    xfa.Root.AcroForm.XFA = xfa.make_stream(b"<xdp/>")
    xfa.Root.NeedsRendering = True
    xfa.save(FORMS / "xfa.pdf")


def form(labels: list[tuple[str, int, int]], fields: list[tuple[str, int, int]]) -> pikepdf.Pdf:
    """Each label and each field's value comes with its place. The values are stored, and not drawn."""
    file = io.BytesIO()
    page = Canvas(file)
    page.setFont("Helvetica", 11)
    for text, x, y in [("Please fill in each box, and send this form back within ten days.", 72, 780), *labels]:
        page.drawString(x, y, text)
    for number, (_, x, y) in enumerate(fields):
        page.acroForm.textfield(name=str(number), x=x, y=y - 6, width=130, height=20, fontSize=11)
    page.save()
    document = pikepdf.open(file)
    for widget, (value, _, _) in zip(document.pages[0].get("/Annots", []), fields, strict=True):
        widget.V = value
    return document


def make_layouts() -> None:
    places = [(72, 740), (320, 740), (72, 716), (320, 716)]
    answers = {"Retention:": "5\u20137 years, \u20ac500", "Staff:": "120", "Country:": "15 \u05e9\u05e0\u05d9\u05dd"}
    pairs = list(zip((answers | {"Certified:": "no"}).items(), places, strict=True))
    labels = [(label, x, y) for (label, _), (x, y) in pairs]
    form(labels, [(value, x + 78, y) for (_, value), (x, y) in pairs]).save(FORMS / "two-columns.pdf")

    # In each of these, only the staff is filled in.
    values = list(enumerate(["", "120", ""]))
    labels = [(label, 72, 740 - 50 * number) for number, label in enumerate(ANSWERS)]
    form(labels, [(value, 72, 720 - 50 * number) for number, value in values]).save(FORMS / "labels-above.pdf")
    labels = [(label, 72 + 150 * number, 740) for number, label in enumerate(ANSWERS)]
    form(labels, [(value, 72 + 150 * number, 720) for number, value in values]).save(FORMS / "side-by-side.pdf")
    labels = [("Staff: " + "_" * 20, 72, 740), ("Retention: " + "_" * 20, 72, 716), ("Signature", 72, 600)]
    form(labels, [("120", 102, 740), ("", 126, 716)]).save(FORMS / "underscores.pdf")

    labels = [("Retention:", 72, 740), ("We keep all records for seven years.", 72, 726), ("Founded in 1990", 360, 740)]
    form(labels, []).save(FORMS / "sidebar.pdf")


def make_overlays() -> None:
    """A note that was typed over a field, and buttons over letters that are drawn as shapes."""
    typed = form([("Retention:", 72, 740), ("Staff:", 72, 716)], [("-", 150, 740), ("120", 150, 716)])
    page = typed.pages[0]
    note = typed.make_stream(b"BT /F1 11 Tf 2 6 Td (nine years) Tj ET", BBox=[0, 0, 80, 20], Resources=page.Resources)
    note.Subtype = pikepdf.Name.Form
    page.Annots.append(pikepdf.Dictionary(Subtype=pikepdf.Name.FreeText, Rect=[180, 734, 260, 754], AP={"/N": note}))
    typed.save(FORMS / "typed.pdf")

    file = io.BytesIO()
    shapes = Canvas(file)
    for number in range(300):
        shapes.circle(72 + number % 30 * 12, 700 - number // 30 * 14, 4, fill=1)
    for x, choice in [(152, "yes"), (212, "no")]:
        shapes.acroForm.radio(name="certified", value=choice, selected=choice == "no", x=x, y=737, size=12)
    shapes.save()
    outlined = pikepdf.open(file)
    for button in outlined.pages[0].Annots:
        del button.AS
    outlined.save(FORMS / "outlined.pdf")


def make_tables() -> None:
    """In each, the first two headings are nearly as close as two words are."""
    rows = [list(ANSWERS), ["7 years", "120", "Norway"]]
    grid = [
        ("GRID", (0, 0), (-1, -1), 0.5, "black"),
        *[(f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ["LEFT", "RIGHT"]],
    ]
    SimpleDocTemplate(str(FORMS / "ruled.pdf")).build([Table(rows, style=grid)])
    SimpleDocTemplate(str(FORMS / "narrow.pdf")).build([Table(rows)])


def make_word_documents() -> None:
    def change(kind: str, content: str = "") -> str:
        return f'<w:{kind} {nsdecls("w")} w:id="1" w:author="">{content}</w:{kind}>'

    tracked = docx.Document()
    first = tracked.add_paragraph("Retention is ")._p
    first.append(parse_xml(change("del", "<w:r><w:delText>nine</w:delText></w:r>")))
    first.append(parse_xml(change("ins", "<w:r><w:t>four</w:t></w:r>")))
    first.get_or_add_pPr().append(parse_xml(f"<w:rPr {nsdecls('w')}>{change('del')}</w:rPr>"))
    tracked.add_paragraph(" years.")
    heading = tracked.add_heading("", 1)._p
    heading.get_or_add_pPr().append(parse_xml(f"<w:rPr {nsdecls('w')}>{change('del')}</w:rPr>"))
    tracked.add_paragraph("The country is Norway.")
    tracked.add_paragraph("Our office is small.")
    box = '<wp:inline><wp:extent cx="5943600" cy="7315200"/><w:txbxContent/></wp:inline>'
    tracked.add_paragraph().add_run()._r.append(parse_xml(f"<w:drawing {nsdecls('w', 'wp')}>{box}</w:drawing>"))
    tracked.add_paragraph("Staff:")
    tracked.add_paragraph("About twenty")
    tracked.save(FORMS / "tracked.docx")

    picture = io.BytesIO()
    Image.new("L", (85, 110), "gray").save(picture, "PNG")
    scan = docx.Document()
    scan.add_paragraph("The signed answers are on the next page. " * 10)
    scan.add_picture(picture, width=Inches(6))
    scan.save(FORMS / "scan.docx")


def make_workbook() -> None:
    workbook = openpyxl.Workbook()
    workbook.active.append(["A cover with no list on it"])
    for name, item, state in [("Old", "Wrong", "hidden"), ("List", "Acme", "visible")]:
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = state
        sheet.append(["Id", "Supplier"])
        sheet.append([1, item])
    workbook.save(HERE / "sheets.xlsx")


if __name__ == "__main__":
    FORMS.mkdir(exist_ok=True)
    make_questionnaires()
    make_layouts()
    make_overlays()
    make_tables()
    make_word_documents()
    make_workbook()
