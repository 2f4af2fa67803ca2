package main

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	spanPart  = regexp.MustCompile(`^(\d*\.?\d+) ?([a-z]+),? ?`)
	spanUnits = map[string]time.Duration{
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": 24 * time.Hour, "day": 24 * time.Hour, "w": 7 * 24 * time.Hour, "week": 7 * 24 * time.Hour,
		"ms": time.Millisecond,
	}

	bareNumber    = regexp.MustCompile(`^[\d.]+$`)
	monthsOrYears = regexp.MustCompile(`\d ?(M\b|(?i:mo|y))`)
	yearLast      = regexp.MustCompile(`^\d\d?[-/. ]\d\d?[-/. ]\d`)

	errNoSpan = errors.New("want a duration such as 90m, 36h or 3d")
)

// parseSpan reads a Go duration, which may also have days and weeks, and units spelt out.
func parseSpan(text string) (time.Duration, error) {
	switch {
	case text == "0":
		return 0, nil
	case bareNumber.MatchString(text):
		return 0, errors.New("a bare number is ambiguous: give its unit, as in 30m or 30d")
	case monthsOrYears.MatchString(text):
		return 0, errors.New("months and years are ambiguous: give days, as in 90d, or m for minutes")
	}
	var total float64
	for rest := strings.ToLower(text); rest != ""; {
		part := spanPart.FindStringSubmatch(rest)
		if part == nil {
			return 0, errNoSpan
		}
		unit, known := spanUnits[part[2]]
		if !known {
			unit = spanUnits[strings.TrimSuffix(part[2], "s")]
		}
		n, err := strconv.ParseFloat(part[1], 64)
		if total += n * float64(unit); unit == 0 || err != nil || total > float64(50*365*24*time.Hour) {
			return 0, errNoSpan
		}
		rest = rest[len(part[0]):]
	}
	return time.Duration(total), nil
}

// parseMoment reads a date, a time, or a duration before now. With no zone it is in now's.
func parseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	for _, date := range []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006"} {
		for _, clock := range []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
				spelt := strings.NewReplacer(", ", " ", " UTC", "Z", " GMT", "Z").Replace(strings.ToUpper(text))
				if t, err := time.ParseInLocation(date+clock+zone, spelt, now.Location()); err == nil && t.Year() > 1970 {
					return t, nil
				}
			}
		}
	}
	if yearLast.MatchString(text) {
		return time.Time{}, errors.New("the order of day and month is ambiguous: write YYYY-MM-DD")
	}
	span, err := parseSpan(strings.TrimSuffix(text, " ago"))
	if errors.Is(err, errNoSpan) {
		err = errors.New("want a date such as 2026-08-01, a time such as 2026-08-01T09:00:00+02:00, or a duration such as 36h or 3d")
	}
	return now.Add(-span), err
}
