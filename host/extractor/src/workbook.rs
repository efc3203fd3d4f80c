//! Reads the cells of an XLSX workbook.

use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx};

use crate::archive::Archive;
use crate::{Flaw, Row, Sheet};

pub fn read(bytes: &[u8]) -> Result<Vec<Sheet>, Flaw> {
    // This refuses an archive that is encrypted or unpacks to too much.
    Archive::open(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(Flaw::damaged)?;
    let mut shown = workbook.sheets_metadata().to_vec();
    shown.retain(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);

    let mut sheets = Vec::new();
    for sheet in shown {
        let mut rows: Vec<Row> = Vec::new();
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(Flaw::damaged)?;
        while let Some(cell) = cells.next_cell().map_err(Flaw::damaged)? {
            let text = Data::from(cell.get_value().clone()).to_string();
            if text.is_empty() {
                continue;
            }
            let (index, column) = cell.get_position();
            let number = index.saturating_add(1);
            let mut row = rows.pop_if(|row| row.number == number).unwrap_or(Row { number, cells: Vec::new() });
            row.cells.resize(column as usize, String::new());
            row.cells.push(text);
            rows.push(row);
        }
        sheets.push(Sheet { name: sheet.name, rows });
    }
    Ok(sheets)
}
