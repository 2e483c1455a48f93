"""Small documents, made as their own programs would."""

import datetime
import io

import docx
import openpyxl
from PIL import Image


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(*pages, encrypted=False):
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    kids = []
    for text in pages:
        stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
        page = f"/MediaBox[0 0 400 200]/Resources<</Font<</F1 3 0 R>>>>/Contents {len(objects)} 0 R"
        objects.append(f"<</Type/Page/Parent 2 0 R{page}>>")
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>" if encrypted else ""
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{lock}>>\n%%EOF".encode()


def picture(format="PNG", size=(40, 40)):
    return saved(lambda file: Image.new("RGB", size, "red").save(file, format))


def word():
    document = docx.Document()
    document.add_heading("周报", 1)
    document.add_paragraph("Part E_203 is late.")
    table = document.add_table(2, 2)
    for cell, text in zip(
        [c for row in table.rows for c in row.cells], ["电机", "温度", "M1", "61"], strict=True
    ):
        cell.text = text
    return saved(document.save)


def workbook(**cells):
    book = openpyxl.Workbook()
    book.active.title = "温度"
    book.active.append(["日期", "电机", "温度"])
    book.active.append([datetime.date(2026, 3, 1), "M1, left", 61])
    for place, value in cells.items():
        book.active[place] = value
    book.create_sheet("Notes").append([0.1 + 0.2, "007", 4111111111111111])
    return saved(book.save)
