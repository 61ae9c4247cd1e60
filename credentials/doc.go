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
package credentials
