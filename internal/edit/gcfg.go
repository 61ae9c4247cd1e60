package edit

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/gcfg.v1"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// Gcfg is the Format for the INI files that gopkg.in/gcfg.v1 reads. A path is a
// section, perhaps a subsection, and a name. Only a subsection's letter case
// matters, and Settings has the others in lower case. A name with no "=" reads
// as true, and every other value as a string.
type Gcfg struct{}

// Parse implements Format.
func (f Gcfg) Parse(text []byte) (Document, error) {
	return parseINI(f, text)
}

// Subsections returns the set of a section's subsections in a [Gcfg] document. It
// holds "" if the section also occurs without one.
func Subsections(doc Document, section string) map[string]bool {
	names := map[string]bool{}
	if d, ok := doc.(*iniDocument); ok {
		for key := range d.sections {
			if key.section == foldCase(section) {
				names[key.subsection] = true
			}
		}
	}
	return names
}

var gcfgName = lazyregexp.New(`^\pL[\pL\p{Nd}-]*$`)

func (Gcfg) key(path []string) (iniKey, error) {
	if len(path) != 2 && len(path) != 3 {
		return iniKey{}, errors.New("an INI path is a section, perhaps a subsection, and a name")
	}
	section, name := path[0], path[len(path)-1]
	if !gcfgName.MatchString(section) || !gcfgName.MatchString(name) {
		return iniKey{}, errors.New("an INI section or name is a letter followed by letters, digits and hyphens")
	}
	key := iniKey{section: foldCase(section), name: foldCase(name)}
	if len(path) == 3 {
		key.subsection = path[1]
		if key.subsection == "" || strings.ContainsAny(key.subsection, "\n\x00") || !utf8.ValidString(key.subsection) {
			return iniKey{}, errors.New("an INI subsection is one line of text, and not empty")
		}
	}
	return key, nil
}

// foldCase gives two names the same result exactly if [strings.EqualFold] holds.
func foldCase(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		if r >= utf8.RuneSelf {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				least = min(least, other)
			}
		}
		if least < utf8.RuneSelf {
			return unicode.ToLower(least)
		}
		return least
	}, name)
}

var (
	subsectionEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscaper      = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
)

func (Gcfg) header(path []string) string {
	if len(path) == 3 {
		return "[" + path[0] + ` "` + subsectionEscaper.Replace(path[1]) + `"]`
	}
	return "[" + path[0] + "]"
}

func (Gcfg) render(value string) (string, error) {
	if strings.ContainsAny(value, "\r\x00") || !utf8.ValidString(value) {
		return "", errors.New("an INI file cannot hold a carriage return, a NUL or text that is not UTF-8")
	}
	return `"` + valueEscaper.Replace(value) + `"`, nil
}

// readsBack has gcfg itself read the fields. It reads only into structs, so one
// is built with a map of subsections for each edited section.
func (Gcfg) readsBack(text []byte, fields []*iniField) bool {
	// For each line gcfg takes the square of the struct's size, so names that are nowhere in the text stay out.
	folded := foldCase(string(text))
	fields = slices.DeleteFunc(slices.Clone(fields), func(f *iniField) bool {
		return f.Value == nil && !strings.Contains(folded, f.key.name)
	})
	names := map[string][]string{}
	for _, f := range fields {
		if !slices.Contains(names[f.key.section], f.key.name) {
			names[f.key.section] = append(names[f.key.section], f.key.name)
		}
	}
	sections := slices.Sorted(maps.Keys(names))
	config := reflect.New(gcfgStruct(sections, func(section string) reflect.Type {
		// A list also takes a name with no "=", in a subsection that is not edited.
		variables := gcfgStruct(names[section], func(string) reflect.Type { return reflect.TypeFor[[]string]() })
		return reflect.MapOf(reflect.TypeFor[string](), reflect.PointerTo(variables))
	}))
	if gcfg.FatalOnly(gcfg.ReadInto(config.Interface(), bytes.NewReader(text))) != nil {
		return false
	}
	for _, f := range fields {
		var got []string
		subsections := config.Elem().Field(slices.Index(sections, f.key.section))
		if variables := subsections.MapIndex(reflect.ValueOf(f.key.subsection)); variables.IsValid() {
			got, _ = reflect.TypeAssert[[]string](variables.Elem().Field(slices.Index(names[f.key.section], f.key.name)))
		}
		if len(got) == 0 && f.Value != nil || slices.ContainsFunc(got, func(s string) bool { return s != f.want }) {
			return false
		}
	}
	return true
}

// gcfgStruct returns a struct type with a field for each of the INI names.
func gcfgStruct(names []string, typeOf func(name string) reflect.Type) reflect.Type {
	fields := make([]reflect.StructField, len(names))
	for i, name := range names {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: typeOf(name), Tag: reflect.StructTag(`gcfg:"` + name + `"`)}
	}
	return reflect.StructOf(fields)
}
