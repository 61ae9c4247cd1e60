package redact

import "testing"

func TestTextIsMadeSafe(t *testing.T) {
	const spellings = `a<b "c, a%3Cb+%22c, a\u003cb \"c, a&lt;b &#34;c, YTxiICJj, abc`
	for got, want := range map[string]string{
		Values(spellings, `a<b "c`, "abc", ""):       "xxxxx, xxxxx, xxxxx, xxxxx, xxxxx, abc",
		Line("a\x1b[2J\r\n\u202eb\u009b c", 99):      "a [2J b c",
		Escape("é \n\x1b\u009b\u202e\U000e0041\x9b"): `é \u000a\u001b\u009b\u202e\udb40\udc41` + "\ufffd",
		Line("héllo", 2):                             "hé...",
		Userinfo("a.test,https://u:p,w@h u:p@i"):     "a.test,https://xxxxx@h xxxxx@i",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
