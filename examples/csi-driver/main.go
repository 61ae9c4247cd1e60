// Command csi-driver is a CSI controller plug-in for Manila file shares that
// works behind a proxy. The lines to copy have a comment that starts "wayout:".
package main

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
)

type options struct {
	name, endpoint, cloudConfig, credsPath, caFile string
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", driverName, "the name that StorageClasses know this driver by; each cloud needs its own")
	flag.StringVar(&o.endpoint, "endpoint", "unix:///csi/csi.sock", "the socket to listen on")
	flag.StringVar(&o.cloudConfig, "cloud-config", "", "a cloud.conf or clouds.yaml (required)")
	flag.StringVar(&o.credsPath, "creds-path", "",
		"a mounted Secret to merge into the config; without it, the config holds the credentials")
	flag.StringVar(&o.caFile, "ca-file", "", "roots to trust on top of the system's, in PEM")
	flag.Parse()
	if o.name == "" || o.cloudConfig == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, slog.Default())
	stop()
	if err != nil {
		slog.Error("cannot serve", "error", err)
		os.Exit(1)
	}
}

// run serves until ctx ends. It starts even if the cloud is out of reach, so
// that Probe can say why.
func run(ctx context.Context, o options, log *slog.Logger) error {
	cloud, err := newCloud(o, log)
	if err != nil {
		return err
	}
	defer cloud.http.CloseIdleConnections()
	listener, err := listen(o.endpoint)
	if err != nil {
		return err
	}

	server := grpc.NewServer(grpc.UnaryInterceptor(withCodes(log)))
	csi.RegisterIdentityServer(server, &identity{name: o.name, cloud: cloud, log: log})
	csi.RegisterControllerServer(server, &controller{cloud: cloud})
	defer context.AfterFunc(ctx, server.GracefulStop)()
	log.Info("listening", "endpoint", o.endpoint)
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

func listen(endpoint string) (net.Listener, error) {
	path, ok := strings.CutPrefix(endpoint, "unix://")
	if !ok || path == "" {
		return nil, errors.New("--endpoint must be unix://PATH")
	}
	// A container that was killed leaves its socket in the pod's volume.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}
