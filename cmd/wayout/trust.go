// A company's CA may have a negative serial number, and servers send it in their chains.
//go:debug x509negativeserial=1

package main

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/wayout/internal/bundles"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/trust"
)

// temporaryPrefix starts the name of the directory that exec makes for its
// bundles, and temporaryFile matches the path of a file in one.
const temporaryPrefix = "wayout-exec-"

var temporaryFile = lazyregexp.New(`[/\\]` + temporaryPrefix + `[A-Z2-7]{26,}[/\\]`)

// trustFlag holds the files that --trust names.
type trustFlag []string

func (f *trustFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar((*[]string)(f), "trust", nil,
		"a PEM, DER or .p7b `FILE` with more CAs to trust, such as that of\na proxy that intercepts TLS; repeatable")
}

// read returns the certificates in all the files.
func (f *trustFlag) read() ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for _, path := range *f {
		if path == "" {
			return nil, cli.Usagef("--trust needs the name of a file, and got an empty one")
		}
		bundle, err := trust.OpenCAs(path)
		if err != nil {
			return nil, fmt.Errorf("--trust: %w", err)
		}
		for _, note := range bundle.Notes() {
			printNote(path + ": " + note)
		}
		all = append(all, bundle.Certs...)
	}
	return all, nil
}

func printNote(text string) { fmt.Fprintln(os.Stderr, "wayout: note:", cli.OneLine(text)) }

// newBundles is [bundles.New], and prints the notes.
func newBundles(dir string, env environ.List, command []string, extra []*x509.Certificate) (*bundles.Set, error) {
	set, err := bundles.New(dir, env, command, extra)
	if err != nil {
		return nil, fmt.Errorf("--trust: %w", err)
	}
	for _, note := range set.Notes {
		printNote(note)
	}
	return set, nil
}

// cachedBundles writes the bundles for env to the user's cache directory, where
// they outlast this process.
func cachedBundles(env environ.List, extra []*x509.Certificate) (*bundles.Set, error) {
	const advice = "set XDG_CACHE_HOME (HOME on macOS) to a lasting directory that you can write to, or use wayout exec --trust"
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("--trust has no cache directory for its bundles: %w; %s", err, advice)
	}
	set, err := newBundles(filepath.Join(cache, "wayout", "trust"), env, nil, extra)
	if err != nil {
		return nil, err
	}
	for path, f := range set.Files {
		if _, err := files.Write(path, f.Data, f.Mode); err != nil {
			return nil, fmt.Errorf("--trust cannot write its bundles: %w; %s", err, advice)
		}
	}
	return set, nil
}

// temporaryBundles are those that last as long as exec's command.
type temporaryBundles struct {
	*bundles.Set
	dir string
}

// newTemporaryBundles only chooses the directory. It is made once the signals
// that would leave it behind are caught.
func newTemporaryBundles(env environ.List, extra []*x509.Certificate) (temporaryBundles, error) {
	dir := filepath.Join(os.TempDir(), temporaryPrefix+rand.Text())
	set, err := newBundles(dir, env, os.Args, extra) // They end with the command.
	return temporaryBundles{set, dir}, err
}

// Create writes the files. Others may read them, since the command may go on
// as another user.
func (b temporaryBundles) Create() error {
	if err := b.write(); err != nil {
		return fmt.Errorf("--trust cannot write its bundles: %w; set TMPDIR to a directory that you can write to", err)
	}
	return nil
}

// write does not use [files.Write], which would wait for the disk on each of git's many files.
func (b temporaryBundles) write() error {
	if err := os.Mkdir(b.dir, 0o700); err != nil {
		return err
	}
	made := map[string]bool{}
	for path, f := range b.Files {
		if dir := filepath.Dir(path); !made[dir] && filepath.Base(dir) != filepath.Base(b.dir) {
			made[dir] = true
			if err := cmp.Or(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o755)); err != nil { //nolint:gosec // Each file has a mode of its own.
				return err
			}
		}
		if err := cmp.Or(os.WriteFile(path, f.Data, f.Mode), os.Chmod(path, f.Mode)); err != nil {
			return err
		}
	}
	return os.Chmod(b.dir, 0o755) //nolint:gosec // Each file has a mode of its own.
}

// Remove deletes the files and their directory.
func (b temporaryBundles) Remove() {
	if err := os.RemoveAll(b.dir); err != nil {
		fmt.Fprintln(os.Stderr, "wayout:", cli.OneLine(err.Error()))
	}
}

// trustHint is what exec says when its command refuses the certificate of addr.
func trustHint(addr string) string {
	return fmt.Sprintf("the command broke off TLS with %s on seeing its certificate; if a proxy intercepts TLS, "+
		"save its CA with \"wayout doctor --save-ca FILE https://%[1]s\", and give exec --trust FILE", cli.OneLine(addr))
}
