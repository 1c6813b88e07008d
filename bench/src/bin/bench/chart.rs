//! The README's chart: panels of horizontal bars, side by side, as SVG.

use crate::figures::rounded;

const NAMES_WIDTH: usize = 160;
const PANEL_WIDTH: usize = 330;
const LONGEST_BAR: f64 = 240.0;
const ROW_HEIGHT: usize = 30;
const FIRST_ROW: usize = 48;

/// One quantity, with a figure for each name.
pub struct Panel {
    pub title: &'static str,
    pub unit: &'static str,
    pub figures: Vec<f64>,
}

/// The bars of the first name stand out.
pub fn draw(names: &[&str], panels: &[Panel], caption: &str) -> String {
    let (width, height) = (NAMES_WIDTH + PANEL_WIDTH * panels.len(), top(names.len()) + 32);
    let mut svg = vec![
        format!(r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}""#),
        r##"  font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328">"##.to_owned(),
        r#"<rect width="100%" height="100%" rx="8" fill="white"/>"#.to_owned(),
        format!(r##"<text x="16" y="{}" font-size="12" fill="#59636e">{caption}</text>"##, height - 14),
    ];
    for (row, name) in names.iter().enumerate() {
        svg.push(format!(r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, NAMES_WIDTH - 12, top(row) + 15));
    }
    for (column, panel) in panels.iter().enumerate() {
        svg.push(format!(r#"<g transform="translate({})">"#, NAMES_WIDTH + PANEL_WIDTH * column));
        svg.extend(panel.draw());
        svg.push("</g>".to_owned());
    }
    svg.join("\n") + "\n</svg>\n"
}

impl Panel {
    fn draw(&self) -> Vec<String> {
        let full_scale = self.full_scale();
        let mut svg = vec![format!(r#"<text y="32" font-weight="bold">{}</text>"#, self.title)];
        for (row, &figure) in self.figures.iter().enumerate() {
            let (y, length) = (top(row), LONGEST_BAR * (figure / full_scale).min(1.0));
            let colour = if row == 0 { "#0969da" } else { "#afb8c1" };
            svg.push(format!(r#"<rect y="{y}" width="{length:.1}" height="20" fill="{colour}"/>"#));
            if figure > full_scale {
                svg.push(format!(r#"<path d="M{} {y}h6l-8 20h-6z" fill="white"/>"#, LONGEST_BAR - 20.0));
            }
            svg.push(format!(
                r#"<text x="{:.1}" y="{}">{} {}</text>"#,
                length + 6.0,
                y + 15,
                rounded(figure),
                self.unit
            ));
        }
        svg
    }

    /// A bar that would dwarf all the others is drawn broken.
    fn full_scale(&self) -> f64 {
        let mut figures = self.figures.clone();
        figures.sort_by(|a, b| b.total_cmp(a));
        match figures[..] {
            [largest, next, ..] if largest > 3.0 * next => 1.3 * next,
            _ => figures[0],
        }
    }
}

fn top(row: usize) -> usize {
    FIRST_ROW + ROW_HEIGHT * row
}
