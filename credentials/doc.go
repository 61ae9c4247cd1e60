// Package credentials merges the keys of a Secret into a cloud's config file.
//
// Cloud controllers and CSI drivers want credentials inside their config, and
// clusters keep them in a Secret under other names. [Merge] takes a [Cloud],
// which maps the one to the other, the config's bytes, and a [Source] such as
// [Dir], [Env] or [Map].
//
// Only the bytes of the changed fields change: comments, order, line ends,
// number spellings and unknown keys stay. The result is read back with the
// parser that the cloud's provider uses, and refused unless it gives exactly
// the intended values. Merging twice changes nothing.
//
// No error quotes a credential from the Secret or the config, and no type of this
// package shows a secret when it is printed, logged or marshalled. Secrets
// leave only through [Secret.Reveal], [Result.Bytes] and the output of a [File].
//
// # Formats
//
// A config is INI if its first line, blanks and # comments aside, starts with [ or ;.
// Lines may end in LF or CRLF; an INI or AWS file with CR alone is refused. A value must
// be valid UTF-8, and one that the format cannot hold is refused:
//
//	Format      Read back by                              Cannot hold
//	JSON, YAML  yaml.v2; for Azure also sigs.k8s.io/yaml
//	INI         gcfg.v1                                   a carriage return or NUL
//	AWS         a reader tested against aws-sdk-go-v2     a line break or NUL; # or ; after a space or tab
package credentials
