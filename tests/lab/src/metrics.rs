//! Reads samples from Prometheus's text format.

/// This is the text of one scrape.
#[derive(Debug, Clone)]
pub struct Metrics(pub String);

impl Metrics {
    /// Returns the sum of the samples of `name` that have all of `labels`, or 0 if there are none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let wanted: Vec<_> = labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect();
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, labels) = series.trim_end_matches('}').split_once('{').unwrap_or((series, ""));
            let carried = wanted.iter().all(|label| labels.split(',').any(|other| other == label));
            if found == name && carried { value.parse::<f64>().ok() } else { None }
        };
        self.0.lines().filter_map(value).fold(0.0, |sum, value| sum + value)
    }
}

#[cfg(test)]
mod tests {
    use super::Metrics;

    #[test]
    fn a_sum_takes_whole_names_and_whole_labels() {
        let metrics = Metrics("# HELP a 9\na{x=\"1\",y=\"2\"} 1\na{xx=\"1\"} 2\nab 4\nb 8\n".into());
        assert_eq!(metrics.sum("a", &[]), 3.0);
        assert_eq!(metrics.sum("a", &[("x", "1")]), 1.0);
        assert_eq!(metrics.sum("b", &[]), 8.0);
    }
}
