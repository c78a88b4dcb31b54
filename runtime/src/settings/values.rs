//! Values as people type them. The parsers take lower case.

use std::time::Duration;

use crate::RawStream;

/// What a parser accepts, for the line about a bad value.
pub(super) type Accepts = &'static str;

/// Env files and service units often leave quotes in a value.
pub(super) fn trim(value: &str) -> &str {
    value.trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\'')
}

pub(super) fn list(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(trim).filter(|item| !item.is_empty())
}

pub(super) fn switch(value: &str) -> Result<bool, Accepts> {
    match value {
        "1" | "true" | "on" | "yes" | "y" => Ok(true),
        "0" | "false" | "off" | "no" | "n" => Ok(false),
        _ => Err("1, true, on or yes, and 0, false, off or no"),
    }
}

pub(super) fn count(value: &str) -> Result<u64, Accepts> {
    value.replace('_', "").parse().map_err(|_| "a whole number, such as 5")
}

pub(super) fn one_in(value: &str) -> Result<u64, Accepts> {
    let calls = count(value.strip_prefix("1/").unwrap_or(value)).ok().filter(|&calls| calls > 0);
    calls.ok_or("a whole number from 1 up, such as 64 for one call in 64")
}

/// A share of the wall time. A bare number is a percentage too. `None` is no limit.
pub(super) fn budget(value: &str) -> Result<Option<f64>, Accepts> {
    let percent = value.trim_end_matches('%').trim_end().replace(',', ".").parse::<f64>();
    match percent {
        Ok(percent) if percent > 0.0 && percent <= 100.0 => Ok(Some(percent / 100.0)),
        Err(_) if switch(value) == Ok(false) => Ok(None),
        _ => Err("a percentage above 0 such as 2%, or off"),
    }
}

pub(super) fn stream(value: &str) -> Result<RawStream, Accepts> {
    match value.replace(['-', '_', ' '], "").as_str() {
        "legacy" => Ok(RawStream::LEGACY),
        "perthread" => Ok(RawStream::PER_THREAD),
        _ => Err("legacy or per-thread"),
    }
}

/// A bare number is in seconds.
pub(super) fn duration(value: &str) -> Result<Duration, Accepts> {
    const ACCEPTS: Accepts = "a time such as 500ms, 30s, 5m or 1h";
    let (number, unit) = value.split_at(value.find(char::is_alphabetic).unwrap_or(value.len()));
    let seconds = match unit {
        "ms" => 0.001,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        _ => return Err(ACCEPTS),
    };
    let number: f64 = number.trim().parse().map_err(|_| ACCEPTS)?;
    Duration::try_from_secs_f64(number * seconds).map_err(|_| ACCEPTS)
}

/// A time between repeats, or `None` for never.
pub(super) fn period(value: &str) -> Result<Option<Duration>, Accepts> {
    if switch(value) == Ok(false) {
        return Ok(None);
    }
    duration(value).map(|period| Some(period).filter(|period| !period.is_zero()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_typed() {
        let typed = [("30s", 30_000), ("30", 30_000), ("1.5 min", 90_000), ("250ms", 250)];
        for (value, millis) in typed {
            assert_eq!(duration(value), Ok(Duration::from_millis(millis)), "{value}");
        }
        for value in ["-1s", "s", "nan", "inf", "1e400", "5 fortnights", "1,5s"] {
            assert!(duration(value).is_err(), "{value}");
        }
    }

    #[test]
    fn a_budget_is_a_percentage() {
        assert_eq!(["5%", "5", "5 %", "5,0%"].map(budget), [Ok(Some(0.05)); 4]);
        assert_eq!(budget("off"), Ok(None));
        assert!(["0", "-1%", "nan", "200%", "on"].map(budget).iter().all(Result::is_err));
    }

    #[test]
    fn a_period_can_be_turned_off() {
        for value in ["0", "0s", "off"] {
            assert_eq!(period(value), Ok(None), "{value}");
        }
    }

    #[test]
    fn sampling_takes_a_count_or_a_fraction() {
        assert_eq!([one_in("64"), one_in("1/64"), one_in("1_000")], [Ok(64), Ok(64), Ok(1000)]);
        assert!(one_in("0").is_err() && one_in("0.1").is_err());
    }
}
