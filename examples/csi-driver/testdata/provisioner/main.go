// Command provisioner stands in for Kubernetes' external-provisioner in the lab.
// With the manifest's flags it idles. With --create it asks the driver for one
// volume, and prints its id or the error.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

func main() {
	address := flag.String("csi-address", "", "the driver's socket")
	timeout := flag.Duration("timeout", time.Minute, "how long a call may take")
	name := flag.String("create", "", "the volume to create")
	flag.Bool("leader-election", false, "ignored")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if *name == "" {
		<-ctx.Done()
		return
	}
	ctx, cancel := context.WithTimeout(ctx, *timeout)
	defer cancel()
	conn, err := grpc.NewClient("unix://"+*address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	defer conn.Close()
	request := &csi.CreateVolumeRequest{Name: *name, VolumeCapabilities: []*csi.VolumeCapability{{
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER},
	}}}
	created, err := csi.NewControllerClient(conn).CreateVolume(ctx, request, grpc.WaitForReady(true))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("created", created.GetVolume().GetVolumeId())
}
