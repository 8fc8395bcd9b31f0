//! Charts over time, as SVG. They hold only numbers: names go in the page's legends.

use std::time::Duration;

use anyhow::Result;
use plotters::prelude::*;

const SIZE: (u32, u32) = (960, 280);
/// Colours that stay apart for readers with the common kinds of colour blindness.
const PALETTE: [RGBColor; 10] = [
    RGBColor(0x44, 0x77, 0xaa),
    RGBColor(0xee, 0x77, 0x33),
    RGBColor(0x22, 0x88, 0x33),
    RGBColor(0xcc, 0xbb, 0x44),
    RGBColor(0xaa, 0x33, 0x77),
    RGBColor(0x66, 0xcc, 0xee),
    RGBColor(0xee, 0x66, 0x77),
    RGBColor(0x33, 0x22, 0x88),
    RGBColor(0x44, 0xaa, 0x99),
    RGBColor(0xbb, 0xbb, 0xbb),
];
pub const MOST_SERIES: usize = PALETTE.len();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Areas on top of each other. All series have the same times.
    Stacked,
    Lines,
    /// An upright stroke for each value.
    Stems,
}

pub struct Series {
    pub name: String,
    pub points: Vec<(Duration, f64)>,
}

/// The colour of the series with this index, for CSS.
pub fn colour(index: usize) -> String {
    let RGBColor(red, green, blue) = PALETTE[index % MOST_SERIES];
    format!("rgb({red} {green} {blue})")
}

pub fn draw(style: Style, unit: &str, length: Duration, series: &[Series]) -> Result<String> {
    let seconds = length.max(Duration::from_millis(1)).as_secs_f64();
    let mut curves: Vec<Vec<(f64, f64)>> = Vec::new();
    for each in series {
        let mut curve: Vec<_> = each.points.iter().map(|&(time, value)| (time.as_secs_f64(), value)).collect();
        if let Some(below) = curves.last().filter(|_| style == Style::Stacked) {
            curve.iter_mut().zip(below).for_each(|(point, below)| point.1 += below.1);
        }
        curves.push(curve);
    }
    let highest = curves.iter().flatten().map(|point| point.1).fold(0.001, f64::max);

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let mut chart = ChartBuilder::on(&area)
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..seconds, 0.0..highest * 1.05)?;
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(("sans-serif", 15)).y_labels(6);
    mesh.x_desc("seconds").y_desc(unit).draw()?;
    // Each area reaches down to the axis, so the highest is drawn first.
    for (index, curve) in curves.iter().enumerate().rev() {
        let (points, colour) = (thin(curve, seconds), PALETTE[index % MOST_SERIES]);
        match style {
            Style::Stacked => chart.draw_series(AreaSeries::new(points, 0.0, colour))?,
            Style::Lines => chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?,
            Style::Stems => chart.draw_series(
                points.into_iter().map(|(x, y)| PathElement::new([(x, 0.0), (x, y)], colour.stroke_width(2))),
            )?,
        };
    }
    area.present()?;
    drop((chart, area));
    Ok(svg)
}

/// The highest point in each column of pixels, so that a page stays small however long the recording is.
fn thin(curve: &[(f64, f64)], seconds: f64) -> Vec<(f64, f64)> {
    let column = |point: &(f64, f64)| (point.0 / seconds * f64::from(SIZE.0)) as u32;
    let columns = curve.chunk_by(|a, b| column(a) == column(b));
    let has_room = curve.len() <= SIZE.0 as usize;
    match has_room {
        true => curve.to_vec(),
        false => columns.filter_map(|points| points.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_lone_peak() {
        let curve: Vec<_> = (0..100_000).map(|at| (f64::from(at), if at == 777 { 9.0 } else { 1.0 })).collect();
        let thinned = thin(&curve, 100_000.0);
        assert!(thinned.len() <= SIZE.0 as usize && thinned.contains(&(777.0, 9.0)));
    }
}
