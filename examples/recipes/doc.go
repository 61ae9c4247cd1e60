// Package recipes hands one wayout transport to each SDK. Copy the file for
// yours. The tests run each real SDK through a proxy to a stand-in on loopback.
// The command in login is a whole program around one of them.
// The module in observe has the recipes for metrics and spans.
package recipes
