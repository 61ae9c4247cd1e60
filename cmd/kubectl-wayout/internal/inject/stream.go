package inject

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
)

// This file cuts a stream into documents and joins them again. It goes by
// lines, as kubectl does, since a YAML parser does not say where a document's
// bytes start and end.

var (
	startMarker = regexp.MustCompile(`^\x{FEFF}?---(\s|$)`)
	endMarker   = regexp.MustCompile(`^\.\.\.(\s|$)`)

	// preamble matches what may come before a document's content: the marker,
	// comments, directives, blank lines, and the byte-order mark that cat leaves
	// between two files.
	preamble = regexp.MustCompile(`^(\x{FEFF}?---([ \t]+|\r?\n|$))?(\x{FEFF}|([ \t]*(#[^\r\n]*)?|%(YAML|TAG) .*)(\r?\n|$))*`)

	// keepsBlankLines matches the header of a block scalar that owns the blank
	// lines after it.
	keepsBlankLines = regexp.MustCompile(`[|>]\d?\+`)
)

// splitFiles returns documents that together hold every byte of the files.
func splitFiles(files []File) []*document {
	var all []*document
	for _, file := range files {
		number, line := 0, 1
		for i, section := range splitSections(file.Text) {
			for j, d := range splitSection(section) {
				if len(d.body) > 0 {
					number++
				}
				d.file, d.number = file.Name, number
				d.startsFile = i == 0 && j == 0
				d.line = line + countLines(d.before)
				line = d.line + countLines(d.body) + countLines(d.after)
				all = append(all, d)
			}
		}
	}
	return all
}

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// splitSections cuts text before each "---" and after each "...".
func splitSections(text []byte) [][]byte {
	var sections [][]byte
	start, offset := 0, 0
	cut := func() {
		if offset > start {
			sections = append(sections, text[start:offset])
		}
		start = offset
	}
	for line := range bytes.Lines(text) {
		if startMarker.Match(line) {
			cut()
		}
		offset += len(line)
		if endMarker.Match(line) {
			cut()
		}
	}
	cut()
	return sections
}

// splitSection returns a section's one YAML document, or each of its JSON objects.
func splitSection(section []byte) []*document {
	start := len(preamble.Find(section))
	end := start + contentLength(section[start:])
	ends := jsonObjectEnds(section[start:end])
	if ends == nil {
		return []*document{{before: section[:start], body: section[start:end], after: section[end:]}}
	}
	var documents []*document
	from := 0
	for i, to := range ends {
		to += start
		open := max(from, start)
		open += bytes.IndexByte(section[open:], '{')
		next := len(section)
		if i+1 < len(ends) {
			next = to + bytes.IndexByte(section[to:], '{')
		}
		documents = append(documents, &document{before: section[from:open], body: section[open:to], after: section[to:next], isJSON: true})
		from = next
	}
	return documents
}

// contentLength returns the length of a document without the comments, blank
// lines and end marker that follow it.
func contentLength(text []byte) int {
	ownsBlanks := keepsBlankLines.Match(text)
	length, offset := 0, 0
	for line := range bytes.Lines(text) {
		isBlank := len(bytes.TrimSpace(line)) == 0
		isOwned := isBlank && ownsBlanks && offset == length
		offset += len(line)
		if isOwned || !isBlank && line[0] != '#' && !endMarker.Match(line) {
			length = offset
		}
	}
	return length
}

// jsonObjectEnds returns where each object ends, or nil unless text is a series
// of JSON objects.
func jsonObjectEnds(text []byte) []int {
	var ends []int
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return ends
		}
		if err != nil || value[0] != '{' {
			return nil
		}
		ends = append(ends, int(decoder.InputOffset()))
	}
}

// join writes the documents, each after the Secrets that it is the first to need.
func join(documents []*document) ([]byte, error) {
	// Objects of JSON follow one another with no marker, but only if there is
	// nothing else in the stream.
	out := output{isJSON: !slices.ContainsFunc(documents, func(d *document) bool { return !d.isBareJSON() })}
	severalFiles := len(documents) > 0 && slices.ContainsFunc(documents[1:], func(d *document) bool { return d.startsFile })
	for _, d := range documents {
		for _, secret := range d.secrets {
			text, err := encodeNew(secret, out.isJSON)
			if err != nil {
				return nil, err
			}
			out.separate(d, len(out.text) > 0 || startMarker.Match(d.before))
			out.text = append(out.text, d.withLineEnds(text)...)
		}
		text, err := d.render()
		if err != nil {
			return nil, d.fault(0, err)
		}
		// Once a file of JSON is joined to one of YAML, each of its objects needs a marker.
		if len(out.text) > 0 && (d.startsFile || len(d.secrets) > 0) || d.isJSON && severalFiles {
			out.separate(d, !startMarker.Match(text))
		}
		out.text = append(out.text, text...)
	}
	return out.text, nil
}

// An output is a stream that is being written.
type output struct {
	text   []byte
	isJSON bool
}

// separate ends the last line, and then writes a marker if one is wanted. Its
// line ends are those of the next document.
func (o *output) separate(next *document, wantMarker bool) {
	if len(o.text) > 0 && !bytes.HasSuffix(o.text, []byte("\n")) {
		o.text = append(o.text, next.withLineEnds([]byte("\n"))...)
	}
	if wantMarker && !o.isJSON {
		o.text = append(o.text, next.withLineEnds([]byte("---\n"))...)
	}
}
