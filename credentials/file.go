package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wayout/wayout/internal/edit"
	"github.com/wayout/wayout/internal/files"
)

// maxMerges limits the attempts at a merge in place. One fails only when another
// writer has succeeded.
const maxMerges = 1000

// A File is a [Merge] from one file into another.
type File struct {
	Cloud   Cloud
	Sources []Source

	// Config is the path to read, and Output the one to write. They may be the same.
	Config, Output string

	// Mode holds the output's permission bits; zero means 0600. The umask does not apply.
	Mode fs.FileMode
}

// Preview merges, and writes nothing.
func (f File) Preview(ctx context.Context) (Result, error) {
	config, err := f.readConfig()
	if err != nil {
		return Result{}, err
	}
	return f.merge(ctx, config)
}

// Write merges, and replaces the output atomically: a reader, or a crash, finds
// the old file or the new one. written is false if the output already had this
// content. After a refusal the output is as it was.
//
// If the config is the output, and it changes during the merge, Write merges
// again. Several merges into one file, from any processes, therefore all last.
//
// Such merges take turns under a lock on the directory. It does not reach other machines,
// and editors do not take it, so their writes can still be lost in the instant between
// the last comparison and the rename.
//
// The output is written to a hidden file beside it, synced and renamed. Later merges
// remove an abandoned one once it is a minute old. Missing directories are made, and
// symbolic links are followed.
//
// The owner is kept where permitted, unless a stranger could have made the file in order
// to receive the credentials: that is, if it or a directory above it is another user's,
// and lies where anyone can write, as in /tmp. The output then belongs to whoever merges.
// Another user's symbolic link in such a place is refused. A config that is also the
// output always keeps its owner.
func (f File) Write(ctx context.Context) (result Result, written bool, err error) {
	for range maxMerges {
		result, written, err = f.writeOnce(ctx)
		if !errors.Is(err, files.ErrStale) {
			break
		}
	}
	return result, written, err
}

func (f File) writeOnce(ctx context.Context) (Result, bool, error) {
	config, err := f.readConfig()
	if err != nil {
		return Result{}, false, err
	}
	result, err := f.merge(ctx, config)
	if err != nil {
		return Result{}, false, err
	}
	written, err := f.store(config, result)
	return result, written, err
}

func (f File) inPlace() bool { return files.SamePlace(f.Config, f.Output) }

// readConfig returns the config's bytes. [Merge] applies the limit to their text,
// so only a file that is past it in any encoding is refused here.
func (f File) readConfig() ([]byte, error) {
	config, err := files.Read(f.Config, files.EncodedSize(edit.MaxConfigSize))
	if errors.Is(err, files.ErrTooLarge) {
		return nil, f.refuse(fmt.Sprintf("it is larger than the limit of %d MiB", edit.MaxConfigSize>>20))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the cloud config: %w", err)
	}
	return config, nil
}

// refuse returns a ConfigError with the config's path.
func (f File) refuse(reason string) error {
	return fmt.Errorf("%s: %w", f.Config, &ConfigError{Reason: reason})
}

// merge is Merge, with the config's path added to an error about the config.
func (f File) merge(ctx context.Context, config []byte) (Result, error) {
	result, err := Merge(ctx, f.Cloud, config, f.Sources...)
	if errors.As(err, new(*ConfigError)) {
		err = fmt.Errorf("%s: %w", f.Config, err)
	}
	return result, err
}

// store writes the result of merging config, and reports whether the output's
// content changed. In place, it fails with [files.ErrStale] if config is out of date.
func (f File) store(config []byte, result Result) (written bool, err error) {
	switch {
	case f.Output == "":
		return false, errors.New("the output's path is empty")
	case f.Mode&^fs.ModePerm != 0:
		return false, fmt.Errorf("the mode %v has more than permission bits", f.Mode)
	}
	mode := cmp.Or(f.Mode, 0o600)
	if f.inPlace() {
		written, err = files.Update(f.Output, config, result.Bytes(), mode)
	} else {
		written, err = files.Write(f.Output, result.Bytes(), mode)
	}
	if err != nil {
		return false, fmt.Errorf("writing %s: %w", f.Output, err)
	}
	return written, nil
}
