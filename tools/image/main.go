// Command image packs programs into a container image, with no container engine.
//
//	image [-name NAME] [-arch ARCH] DIR ARCHIVE
//
// The image has each file of DIR in its root, and the public roots. The same
// files give the same archive, which docker, podman and ctr can load. It has no
// shell, its entry point is /wayout, and it runs as user 65532.
package main

import (
	"flag"
	"log"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("image: ")
	imageName := flag.String("name", "localhost/wayout:latest", "the image's name and tag")
	arch := flag.String("arch", runtime.GOARCH, "the architecture that the programs were built for")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: image [-name NAME] [-arch ARCH] DIR ARCHIVE")
	}
	if err := writeArchive(flag.Arg(1), *imageName, *arch, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func writeArchive(path, imageName, arch, programs string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return err
	}
	layer, err := newLayer(programs)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/wayout"}, Env: []string{"PATH=/"}},
	})
	if err != nil {
		return err
	}
	image, err = mutate.AppendLayers(image, layer)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}
