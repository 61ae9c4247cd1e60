package credentials_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/wayout/wayout/credentials"
)

// marker is part of every confidential value in these tests.
const marker = "FAKESECRET"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A mergeCase is a directory under testdata/cases: a config, a file for each Secret key under secret,
// and these fields in case.json. The expectations are model-labelled, and every credential is made up.
type mergeCase struct {
	Why    string
	Cloud  string
	Args   []string       // the cloud's options, as flags
	Reader string         // the parser that reads the result back
	Want   map[string]any // fields, with the value and type that the reader must see
	Absent []string       // fields that must be missing, empty or false
	Keep   []string       // texts that must survive byte for byte
	Refuse []string       // words that the refusal must contain

	config []byte
	source credentials.Source
}

func eachCase(t *testing.T, test func(*testing.T, mergeCase)) {
	dirs, err := filepath.Glob("testdata/cases/*")
	if len(dirs) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c := mergeCase{source: credentials.Dir(filepath.Join(dir, "secret"))}
			data, err := os.ReadFile(filepath.Join(dir, "case.json"))
			must(t, err)
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			must(t, decoder.Decode(&c))
			t.Log(c.Why)
			c.config, err = os.ReadFile(filepath.Join(dir, "config"))
			must(t, err)
			test(t, c)
		})
	}
}

// check merges into config, which stands for the case's own. The Result is zero
// if the case is a refusal.
func (c mergeCase) check(t *testing.T, config []byte) credentials.Result {
	t.Helper()
	cloud := map[string]credentials.Cloud{
		"azure": credentials.Azure(credentials.AzureOptions{
			DisableManagedIdentity: slices.Contains(c.Args, "--disable-identity-extension-auth"),
		}),
		"openstack": openstack, "vsphere": vsphere, "aws": aws,
	}[c.Cloud]
	result, err := credentials.Merge(t.Context(), cloud, config, c.source)
	if len(c.Refuse) > 0 {
		wantRefusal(t, err, c.Refuse...)
		return result
	}
	must(t, err)
	merged := result.Bytes()
	for path, value := range c.Want {
		want, err := json.Marshal(value)
		must(t, err)
		got, err := json.Marshal(consumerReads(t, c.Reader, merged, path))
		must(t, err)
		if !bytes.Equal(got, want) {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	for _, path := range c.Absent {
		if got := consumerReads(t, c.Reader, merged, path); got != nil && got != "" && got != false {
			t.Errorf("%s is %v, want it absent", path, got)
		}
	}
	if json.Valid(config) && !json.Valid(merged) {
		t.Errorf("no longer JSON:\n%s", merged)
	}
	if bytes.Contains(merged, []byte(marker+"-old")) {
		t.Errorf("the old secret is still there:\n%s", merged)
	}
	if shown := fmt.Sprint(result, result.Warnings(), result.Redacted()); strings.Contains(shown, marker) {
		t.Errorf("shows a secret:\n%s", shown)
	}
	again, err := credentials.Merge(t.Context(), cloud, merged, c.source)
	must(t, err)
	if !bytes.Equal(again.Bytes(), merged) || len(again.Changes()) > 0 {
		t.Errorf("a second merge changed it: %v", again)
	}
	return result
}

func TestCases(t *testing.T) {
	eachCase(t, func(t *testing.T, c mergeCase) {
		merged := c.check(t, c.config).Bytes()
		for _, text := range c.Keep {
			if !bytes.Contains(merged, []byte(text)) {
				t.Errorf("lost %q", text)
			}
		}
	})
}

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestConfigsAsPeopleSaveThemMergeAlike(t *testing.T) {
	iniName := regexp.MustCompile(`(?m)^([\w-]+ *=|\[(Global|VirtualCenter))`)
	azureName := regexp.MustCompile(`\b(aad|tenant|use)[A-Z]\w+"?:`)
	eachCase(t, func(t *testing.T, c mergeCase) {
		clean := strings.ReplaceAll(strings.TrimPrefix(string(c.config), "\ufeff"), "\r\n", "\n")
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		// Redacted has every setting, and check compares the hidden ones.
		want := strings.ToLower(c.check(t, []byte(clean)).Redacted())
		for name, saved := range map[string]string{
			"CRLF":             crlf,
			"byte-order mark":  "\ufeff" + clean,
			"UTF-16LE":         encodeUTF16(crlf, binary.LittleEndian),
			"UTF-16BE":         encodeUTF16(clean, binary.BigEndian),
			"comments":         "# [x]\n\n" + strings.ReplaceAll(clean, "\n", " # password = "+marker+"\n"),
			"upper case":       azureName.ReplaceAllStringFunc(iniName.ReplaceAllStringFunc(clean, strings.ToUpper), strings.ToUpper),
			"no final newline": strings.TrimRight(crlf, "\r\n"),
		} {
			t.Run(name, func(t *testing.T) {
				if diff := cmp.Diff(want, strings.ToLower(c.check(t, []byte(saved)).Redacted()), sortedLines); diff != "" {
					t.Errorf("(-clean +saved):\n%s", diff)
				}
			})
		}
	})
}

// sortedLines overlooks the order of keys, which depends on their letter case.
var sortedLines = cmpopts.AcyclicTransformer("lines", func(s string) []string {
	return slices.Sorted(strings.Lines(strings.ReplaceAll(s, ",\n", "\n")))
})

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("accepted, want a refusal")
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
	if strings.Contains(err.Error(), marker) {
		t.Errorf("%q quotes a secret", err)
	}
}
