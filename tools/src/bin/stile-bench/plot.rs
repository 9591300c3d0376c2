//! Pairs of bars, as SVG.

/// Admissions a second.
pub struct Pair {
    pub title: String,
    pub peer: f64,
    pub stile: f64,
}

const ROW_HEIGHT: usize = 64;
const LONGEST_BAR: f64 = 500.0;

pub fn bars(pairs: &[Pair]) -> String {
    let most = pairs.iter().map(|pair| pair.peer.max(pair.stile)).fold(1.0, f64::max);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='660' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='24' font-weight='bold'>Pod admissions a second</text>\n",
        40 + ROW_HEIGHT * pairs.len()
    );
    for (top, pair) in (52..).step_by(ROW_HEIGHT).zip(pairs) {
        svg += &format!("<text x='12' y='{top}'>{}</text>\n", pair.title);
        for (y, name, rate, colour) in [(top + 6, "Peer", pair.peer, "#999"), (top + 23, "Stile", pair.stile, "#26a")] {
            let (width, line) = ((LONGEST_BAR * rate / most).max(1.0), y + 12);
            svg += &format!(
                "<text x='28' y='{line}'>{name}</text><rect x='70' y='{y}' width='{width:.0}' height='14' fill='{colour}'/>\
                 <text x='{:.0}' y='{line}'>{rate:.0}</text>\n",
                width + 76.0
            );
        }
    }
    svg + "</svg>\n"
}
