package rules

import "strings"

// This file finds an IPv4 pattern in which a comma or a space was typed for a
// dot, or slipped in. Most of its pieces are no entry, but some are: the second
// piece of "192,168.0.0/16" is a public block, and that of "10,*" is everything.

// endsBrokenAddress reports whether word may be the end of an IPv4 pattern
// whose earlier octets are in previous.
func endsBrokenAddress(previous, word string) bool {
	if word == "*" {
		previous = strings.ReplaceAll(previous, ".*", ".0") // "192.168.*,*"
	}
	if _, host, ok := strings.Cut(previous, "://"); ok {
		previous = host
	}
	before := looseOctets(previous)
	if before == 0 {
		return false
	}
	base := strings.TrimSuffix(word[:lenBefore(word, "/:")], ".")
	after := looseOctets(strings.ReplaceAll(base, "*", "0"))
	return after > 0 && before+after <= 4
}

// startsBrokenRange reports whether word is a range whose last address may go
// on in next, as in "10.0.0.1-10,0.0.9". next may have more words after it.
func startsBrokenRange(word, next string) bool {
	_, last, isRange := strings.Cut(word, "-")
	if !isRange || looseOctets(last) != 1 || !addressLike(word) {
		return false
	}
	return looseOctets(firstWord(next)) > 0
}

// isCutAfterDot reports whether word and the start of next make one whole
// block, as in "192.,168.0.0/16".
func isCutAfterDot(word, next string) bool {
	start, dotted := strings.CutSuffix(word, ".")
	if !dotted || looseOctets(start) == 0 {
		return false
	}
	end, _, isBlock := strings.Cut(firstWord(next), "/")
	return isBlock && looseOctets(start)+looseOctets(end) == 4
}

// isCutInLength reports whether word is a block whose length may go on in next,
// as in "172.16.0.0/1,2".
func isCutInLength(word, next string) bool {
	_, length, _ := strings.Cut(word, "/")
	if length != "1" && length != "2" && length != "3" {
		return false
	}
	digit := firstWord(next)
	return len(digit) == 1 && isDigits(digit)
}

// firstWord returns the word that starts the rest of a list, without its port.
func firstWord(rest string) string {
	rest = strings.TrimLeft(rest, ", \t")
	return rest[:lenBefore(rest, ",;|: \t\r\n\"']")]
}

// looseOctets returns the number of octets in a word that has one to three of
// them and nothing else, or 0.
func looseOctets(word string) int {
	n := 0
	for octet := range strings.SplitSeq(word, ".") {
		if n == 3 || len(octet) > 3 || !isDigits(octet) {
			return 0
		}
		n++
	}
	return n
}
