package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

// Busybox is an image that the node always has.
const Busybox = "localhost/busybox:lab"

// StartNode starts the node, unless it is up. It stays until the lab ends.
func (l Lab) StartNode() {
	l.Helper()
	l.script("node")
}

// ImportImage gives the node the images of an archive.
func (l Lab) ImportImage(archive string) {
	l.Helper()
	l.script("image", "archive", archive)
}

// BusyboxImage imports an image of busybox, the host's roots, and some programs
// in /usr/local/bin with their libraries. It returns the image's full name.
func (l Lab) BusyboxImage(name string, programs ...string) string {
	l.Helper()
	l.script(append([]string{"image", "busybox", name}, programs...)...)
	return imageName(name)
}

// ProgramImage is [Lab.BusyboxImage] with one program, as its entry point.
func (l Lab) ProgramImage(name, program string) string {
	l.Helper()
	l.script("image", "program", name, program)
	return imageName(name)
}

// ClientsImage returns an image with Debian's sh, bash, curl, wget, git, python3
// (with requests and httpx) and java, and the lab's node. A lab imports it once.
func (l Lab) ClientsImage() string {
	l.Helper()
	l.script("image", "clients")
	return imageName("clients")
}

func imageName(name string) string { return "localhost/" + name + ":lab" }

// An image is one that a process imports once.
type image struct {
	sync.Mutex
	imported bool
}

var images sync.Map // by name

// Image returns an image's full name, and calls build to import it if this process has not
// yet done so. The name that build gets is the process's own, so that a lab that is left up or
// shared never runs another checkout's build.
func (l Lab) Image(name string, build func(name string)) string {
	l.Helper()
	name = fmt.Sprint(name, "-", os.Getpid())
	entry, _ := images.LoadOrStore(name, new(image))
	image := entry.(*image)
	image.Lock()
	defer image.Unlock()
	if !image.imported {
		build(name)
		image.imported = true
	}
	return imageName(name)
}

// WayoutImage imports the archive that make image builds, and returns the image's name.
func (l Lab) WayoutImage() string {
	l.Helper()
	return l.Image("wayout", func(name string) {
		dist := l.Path(fmt.Sprint("wayout-", os.Getpid()))
		build := exec.Command("make", "-C", Root(), "image", "IMAGE="+imageName(name), "ARCHS="+runtime.GOARCH, "DIST="+dist)
		if out, err := build.CombinedOutput(); err != nil {
			l.Fatalf("make image: %v\n%s", err, out)
		}
		l.ImportImage(filepath.Join(dist, "wayout-"+runtime.GOARCH+".tar"))
	})
}
