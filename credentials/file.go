package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/wayout/wayout/internal/files"
)

// maxFileSize only bounds the read; [Merge] applies the limit on a config.
const maxFileSize = 16 << 20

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
func (f File) Write(ctx context.Context) (result Result, written bool, err error) {
	result, err = f.Preview(ctx)
	if err != nil {
		return Result{}, false, err
	}
	written, err = f.store(result)
	return result, written, err
}

func (f File) readConfig() ([]byte, error) {
	config, err := files.Read(f.Config, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("reading the cloud config: %w", err)
	}
	return config, nil
}

// merge is Merge, with the config's path added to an error about the config.
func (f File) merge(ctx context.Context, config []byte) (Result, error) {
	result, err := Merge(ctx, f.Cloud, config, f.Sources...)
	if errors.As(err, new(*ConfigError)) {
		err = fmt.Errorf("%s: %w", f.Config, err)
	}
	return result, err
}

// store writes the output, and reports whether its content changed.
func (f File) store(result Result) (bool, error) {
	switch {
	case f.Output == "":
		return false, errors.New("the output's path is empty")
	case f.Mode&^fs.ModePerm != 0:
		return false, fmt.Errorf("the mode %v has more than permission bits", f.Mode)
	}
	written, err := files.Write(f.Output, result.Bytes(), cmp.Or(f.Mode, 0o600))
	if err != nil {
		return false, fmt.Errorf("writing %s: %w", f.Output, err)
	}
	return written, nil
}
