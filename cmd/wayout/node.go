package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/lazyregexp"
)

// nodeWord matches a command that runs Node.
var nodeWord = lazyregexp.New(`(?m)(^|[\s;&|(])(\S*/)?(node|nodejs|npx|npm|yarn|pnpm)(\s|$)`)

// warnOfOldNode says so if a command runs a Node that ignores NODE_USE_ENV_PROXY, and so goes around the relay.
// Asking Node takes milliseconds, so it is done only if the command, or the script that it is, names Node.
func warnOfOldNode(ctx context.Context, argv []string) {
	node := "node"
	if name := filepath.Base(argv[0]); name == "node" || name == "nodejs" {
		node = argv[0]
	} else if !startsNode(argv) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	version, _ := exec.CommandContext(ctx, node, "--version").Output()
	var major, minor int
	if _, err := fmt.Sscanf(string(version), "v%d.%d", &major, &minor); err == nil && major < 24 && (major != 22 || minor < 21) {
		fmt.Fprintf(os.Stderr, "wayout: warning: Node %d.%d reads no proxy variables, so its fetch and http go direct; "+
			"use Node 22.21 or 24, or give the program undici's EnvHttpProxyAgent (npm needs neither)\n", major, minor)
	}
}

// startsNode reports whether a command is one of Node's, or a script that names one.
// It looks through shells, and programs that only start another.
func startsNode(argv []string) bool {
	words := argv[:1]
	switch filepath.Base(argv[0]) {
	case "sh", "bash", "dash", "zsh", "env", "timeout", "nice", "nohup", "setsid", "stdbuf", "sudo", "time", "xargs", "tini", "dumb-init":
		separates := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()\"'", r) }
		words = slices.Concat(argv[1:], strings.FieldsFunc(strings.Join(argv[1:], " "), separates))
	}
	return slices.ContainsFunc(words[:min(len(words), 100)], func(word string) bool {
		path, _ := exec.LookPath(word)
		return nodeWord.MatchString(word) || scriptNamesNode(cmp.Or(path, word))
	})
}

func scriptNamesNode(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // A pipe can be read only once.
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 64<<10))
	first, _, _ := bytes.Cut(text, []byte("\n"))
	// In a script of another language, "node" is more often a variable.
	isShell := bytes.HasSuffix(first, []byte("sh")) || bytes.Contains(first, []byte("sh ")) || strings.HasSuffix(path, ".sh")
	return isShell && nodeWord.Match(text) || bytes.HasPrefix(first, []byte("#!")) && nodeWord.Match(first[2:])
}
