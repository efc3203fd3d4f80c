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
    make_tables()
    make_word_documents()
    make_workbook()
