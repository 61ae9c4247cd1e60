package pac

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	weekdays = strings.Fields("SUN MON TUE WED THU FRI SAT")
	months   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")
)

// inZone applies a last argument of "GMT", and returns the others.
func inZone(now time.Time, a []string) (time.Time, []string) {
	if len(a) > 0 && a[len(a)-1] == "GMT" {
		return now.UTC(), a[:len(a)-1]
	}
	return now, a
}

// within reports whether n is in a range with both its ends. One that ends before
// it starts goes round, as from Friday to Monday.
func within(n, first, last int) bool {
	if first <= last {
		return first <= n && n <= last
	}
	return n >= first || n <= last
}

// weekdayRange takes one day, or a first and a last.
func weekdayRange(now time.Time, a []string) bool {
	if len(a) == 0 {
		return false
	}
	if len(a) > 2 { // Browsers then read only the first.
		a = a[:1]
	}
	first, last := slices.Index(weekdays, a[0]), slices.Index(weekdays, a[len(a)-1])
	return first >= 0 && last >= 0 && within(int(now.Weekday()), first, last)
}

// timeRange takes an hour, or two times as hours, with minutes, or with seconds too.
func (e *engine) timeRange(now time.Time, a []string) bool {
	if len(a) == 3 || len(a) == 5 || len(a) > 6 {
		panic(e.vm.NewTypeError(`timeRange takes 1, 2, 4 or 6 numbers, and then perhaps "GMT"`))
	}
	var n []int
	for _, text := range a {
		number, err := strconv.Atoi(text)
		if err != nil {
			return false
		}
		n = append(n, number)
	}
	hour, minute, second := now.Clock()
	switch len(n) {
	case 1, 2: // In browsers, this form alone does not go round midnight.
		return n[0] <= hour && hour <= n[len(n)-1]
	case 4:
		return within(hour*60+minute, n[0]*60+n[1], n[2]*60+n[3])
	case 6:
		return within((hour*60+minute)*60+second, (n[0]*60+n[1])*60+n[2], (n[3]*60+n[4])*60+n[5])
	}
	return false
}

// A date has the parts that a script named. The others are zero.
type date struct{ year, month, day int }

// parseDate reads parts in any order. A number past 31 is a year.
func parseDate(a []string) (d date, ok bool) {
	for _, text := range a {
		n, _ := strconv.Atoi(text)
		part := &d.day
		if month := slices.Index(months, text); month >= 0 {
			part, n = &d.month, month+1
		} else if n > 31 {
			part = &d.year
		}
		if n <= 0 || *part != 0 {
			return d, false
		}
		*part = n
	}
	return d, len(a) > 0
}

// ordinal orders dates by the parts that shape has.
func (d date) ordinal(shape date) int {
	return d.year*min(shape.year, 1)*10000 + d.month*min(shape.month, 1)*100 + d.day*min(shape.day, 1)
}

// dateRange takes one date, or a first and a last with the same parts.
func dateRange(now time.Time, a []string) bool {
	today := date{now.Year(), int(now.Month()), now.Day()}
	if only, ok := parseDate(a); ok {
		return today.ordinal(only) == only.ordinal(only)
	}
	first, firstOK := parseDate(a[:len(a)/2])
	last, lastOK := parseDate(a[len(a)/2:])
	from, to := first.ordinal(first), last.ordinal(first)
	backwards := first.year != 0 && from > to // Years do not go round.
	return firstOK && lastOK && !backwards && within(today.ordinal(first), from, to)
}
