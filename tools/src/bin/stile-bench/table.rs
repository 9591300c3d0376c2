//! Markdown tables, printed a row at a time since each row takes seconds.

use std::time::Duration;

pub struct Table<const COLUMNS: usize>;

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn begin(title: &str, method: &str, columns: [&str; COLUMNS]) -> Self {
        println!("\n### {title}\n\n{method}\n\n| {} |\n|{}", columns.join(" | "), " ---: |".repeat(COLUMNS));
        Self
    }

    pub fn row(&self, cells: [String; COLUMNS]) {
        println!("| {} |", cells.join(" | "));
    }
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1e3 {
        milliseconds @ ..1.0 => format!("{:.0} µs", milliseconds * 1e3),
        milliseconds @ ..100.0 => format!("{milliseconds:.1} ms"),
        milliseconds => format!("{milliseconds:.0} ms"),
    }
}

pub fn kilobytes(bytes: usize) -> String {
    format!("{:.0} KB", bytes as f64 / 1e3)
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{:.0} MiB", bytes as f64 / f64::from(1 << 20))
}

pub fn ratio(value: f64, baseline: f64) -> String {
    match value / baseline {
        ratio @ ..0.01 => format!("{ratio:.3}"),
        ratio @ ..100.0 => format!("{ratio:.2}"),
        ratio => format!("{ratio:.0}"),
    }
}
