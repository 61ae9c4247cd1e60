package cloudconfig

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/lazyregexp"
)

// Parse decodes a known cloud's config as it was saved, and parses it. It refuses
// a config that is still inside a Kubernetes manifest, or in base64.
func Parse(format edit.Format, file []byte) (edit.Document, error) {
	text, err := Text(file)
	if err != nil {
		return nil, err
	}
	return format.Parse(text)
}

// Text is the part of [Parse] that comes before the cloud and the format matter.
func Text(file []byte) ([]byte, error) {
	text, err := Decode(file)
	if err == nil && isManifest(text) {
		return nil, refuse("it is a Kubernetes manifest, in which the cloud's client finds no setting; " +
			"give the config that the manifest holds")
	}
	return text, err
}

// refuse returns the error for a config that cannot be used. Merge turns it into its
// own type.
func refuse(format string, args ...any) error {
	return &edit.Error{Reason: fmt.Sprintf(format, args...)}
}

func isINI(doc edit.Document) bool { return doc.Format() == edit.Gcfg{} }

// A scalar is a YAML value as a string field gets it: 0123 and no stay as they
// are written. A list or a mapping reads as empty, so that unknown fields pass.
type scalar string

func (s *scalar) UnmarshalYAML(unmarshal func(any) error) error {
	var text string
	if unmarshal(&text) == nil {
		*s = scalar(text)
	}
	return nil
}

// decodeYAML drops the decoder's own message, which quotes values.
func decodeYAML(doc edit.Document, into any, expected string) error {
	if yaml.Unmarshal(doc.Text(), into) != nil {
		return refuse("expected %s", expected)
	}
	return nil
}

// stringAt returns a field that is a string, and "" for any other.
func stringAt(doc edit.Document, path ...string) string {
	value, _ := doc.Get(path...).(string)
	return value
}

// stringField returns a string field. Where YAML reads it as another kind of scalar,
// it returns decoded, which is that scalar as it is written.
func stringField(doc edit.Document, path []string, decoded scalar) (string, error) {
	usable := true
	switch value := doc.Get(path...).(type) {
	case string:
		return value, nil
	case map[any]any, []any:
		usable = false
	case bool:
		usable = !isINI(doc) // a name with no "=", which gcfg rejects for a string
	}
	if !usable {
		return "", refuse("expected %s to have one value", path[len(path)-1])
	}
	return string(decoded), nil
}

var plainName = lazyregexp.New(`^[\pL\pN_.:%\[\] -]+$`)

// Printable returns the name of a server or profile for a message, unless it
// could be more than a name, as a URL with a password is.
func Printable(name string) string {
	if len(name) > 260 || !plainName.MatchString(name) {
		return "[hidden]"
	}
	return name
}

// isTrue reads a boolean field of either format.
func isTrue(value any) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(fmt.Sprint(value)))
}
