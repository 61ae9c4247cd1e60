// Package containerfiles finds the files of a container, the target, from another beside it.
package containerfiles

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// A View says where the target's files are. In the zero View, they are this system's.
type View struct {
	Root    string            // the target's root directory, if it can be read
	NoImage bool              // it cannot, so only Mounts can be seen
	Mounts  map[string]string // for the path of each of the target's mounts, where its content is here
}

// AddFlags adds the hidden flags that set v from the result of [View.Args].
func (v *View) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&v.Root, "target-root", "", "")
	flags.BoolVar(&v.NoImage, "target-no-image", false, "")
	flags.Func("target-mount", "", func(pair string) error {
		if v.Mounts == nil {
			v.Mounts = map[string]string{}
		}
		there, here, _ := strings.Cut(pair, ":")
		v.Mounts[there] = here
		return nil
	})
	for _, name := range []string{"target-root", "target-no-image", "target-mount"} {
		flags.Lookup(name).Hidden = true
	}
}

// Args returns the arguments that give v to a command.
func (v View) Args() []string {
	if !v.NoImage {
		return []string{"--target-root=" + v.Root}
	}
	args := []string{"--target-no-image"}
	for _, mount := range slices.Sorted(maps.Keys(v.Mounts)) {
		args = append(args, "--target-mount="+mount+":"+v.Mounts[mount])
	}
	return args
}

// Unseen returns the file that err says is missing here, if it may yet be in the target's image.
func (v View) Unseen(err error) (name string, ok bool) {
	missing, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(missing, fs.ErrNotExist) {
		return "", false
	}
	for mount := range v.Mounts {
		if _, ok := under(mount, missing.Path); ok {
			return "", false
		}
	}
	return missing.Path, v.NoImage
}

// under returns the part of name that is below dir.
func under(dir, name string) (rest string, ok bool) {
	return strings.CutPrefix(path.Clean(name)+"/", strings.TrimSuffix(dir, "/")+"/")
}

// Locate returns the path by which this container sees what the target sees at
// name. A name that means the same to both stays, so that messages show it as
// the user wrote it, and so does text that only looks like a path.
func (v View) Locate(name string) string {
	switch {
	case !path.IsAbs(name):
		return name // doctor runs in the target's working directory
	case v.Root == "":
		return v.locateInMounts(name)
	}
	there := v.Root + v.Resolve(strings.TrimPrefix(name, v.Root)) // it may be made from a located path, such as HOME
	ours, ourErr := os.Stat(name)
	theirs, theirErr := os.Stat(there)
	if ourErr != nil && theirErr != nil || ourErr == nil && theirErr == nil && os.SameFile(ours, theirs) {
		return name
	}
	return there
}

func (v View) locateInMounts(name string) string {
	// Backward order tries an inner mount before the one around it.
	for _, mount := range slices.Backward(slices.Sorted(maps.Keys(v.Mounts))) {
		rest, ok := under(mount, name)
		if there := path.Join(v.Mounts[mount], rest); ok && Exists(there) {
			return there
		}
	}
	return name
}

// EvalSymlinks is [filepath.EvalSymlinks] for a path that has been located.
func (v View) EvalSymlinks(name string) (string, error) {
	if v.Root == "" {
		return filepath.EvalSymlinks(name)
	}
	return v.Root + v.Resolve(strings.TrimPrefix(name, v.Root)), nil
}

// Resolve follows the symbolic links of name as the target would.
// The kernel would follow an absolute one out to ours.
func (v View) Resolve(name string) string {
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		link, err := os.Readlink(v.Root + next)
		if err != nil || links == maxLinks {
			resolved = next
			continue
		}
		links++
		if path.IsAbs(link) {
			resolved = "/"
		}
		rest = append(strings.Split(link, "/"), rest...)
	}
	return resolved
}

// Exists reports whether this container has anything at name.
func Exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
