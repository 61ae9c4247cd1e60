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
	return "localhost/" + name + ":lab"
}

// ClientsImage returns an image with Debian's sh, bash, curl, wget, git, python3
// (with requests and httpx) and java, and the lab's node. A lab imports it once.
func (l Lab) ClientsImage() string {
	l.Helper()
	l.script("image", "clients")
	return "localhost/clients:lab"
}

const wayoutImage = "localhost/wayout:lab"

// buildImage runs make image once in a process, so that a lab that is left up
// never runs an older checkout. It returns the archive.
var buildImage = sync.OnceValues(func() (string, error) {
	dist := filepath.Join(os.Getenv("LAB_DIR"), fmt.Sprint("wayout-", os.Getpid()))
	out, err := exec.Command("make", "-C", Root(), "image", "IMAGE="+wayoutImage, "ARCHS="+runtime.GOARCH, "DIST="+dist).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("make image: %w\n%s", err, out)
	}
	return filepath.Join(dist, "wayout-"+runtime.GOARCH+".tar"), nil
})

// WayoutImage imports the archive that make image builds, and returns the image's name.
func (l Lab) WayoutImage() string {
	l.Helper()
	archive, err := buildImage()
	l.Check(err)
	l.ImportImage(archive)
	return wayoutImage
}
