package cloudconfig

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
)

// Decode returns a config's text as UTF-8, or names the encoding that is in the way.
func Decode(file []byte) ([]byte, error) {
	if bytes.HasPrefix(file, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(file, []byte("\x00\x00\xfe\xff")) {
		return nil, refuse("its encoding is UTF-32, which no cloud's client reads; save it as UTF-8")
	}
	text, err := files.Decode(file)
	if err != nil {
		return nil, refuse("%v", err)
	}
	if isBase64(text) {
		return nil, refuse("it is still in base64, as a Secret's data is; decode it first")
	}
	return text, nil
}

// isBase64 reports whether all of text is other text in base64. It may be wrapped,
// indented, quoted or unpadded.
func isBase64(text []byte) bool {
	if len(text) > edit.MaxConfigSize || bytes.ContainsAny(text, "{[:#") {
		return false
	}
	encoded := strings.Trim(strings.Join(strings.Fields(string(text)), ""), `"'`)
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	if err != nil {
		return false
	}
	// A word such as "null" decodes too, though not to text.
	decoded, err = files.Decode(decoded)
	isBinary := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	return err == nil && len(decoded) > 0 && utf8.Valid(decoded) && !bytes.ContainsFunc(decoded, isBinary)
}

// manifestBodies are the keys of which a manifest of any kind has at least one.
var manifestBodies = []string{"metadata", "data", "stringData", "binaryData", "spec", "items", "objects"}

// isManifest reports whether text is a Kubernetes manifest, in YAML or JSON. A config
// with a stray kind or apiVersion among its settings is not one.
func isManifest(text []byte) bool {
	if !bytes.Contains(text, []byte("kind")) {
		return false
	}
	fields := topFields(text)
	has := func(key string) bool {
		_, ok := fields[key]
		return ok
	}
	kind := fields["kind"]
	isObject := kind == "Secret" || kind == "ConfigMap" || kind != "" && has("apiVersion")
	return isObject && slices.ContainsFunc(manifestBodies, has)
}

// topFields returns the top-level keys of the first YAML document that is not empty,
// each with its value if that is a scalar. It returns nil for any other text.
func topFields(text []byte) map[string]string {
	decoder, err := edit.NewConfigDecoder(text)
	if err != nil {
		return nil
	}
	root, err := decoder.Next()
	for err == nil && root.Tag == "!!null" {
		root, err = decoder.Next()
	}
	if err != nil || root.Tag != "!!map" {
		return nil
	}
	fields := map[string]string{}
	for pair := range slices.Chunk(root.Content, 2) {
		fields[pair[0].Value] = pair[len(pair)-1].Value
	}
	return fields
}
