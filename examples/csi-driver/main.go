// Command csi-driver is a CSI controller plug-in for Manila file shares that
// works behind a proxy. The lines to copy have a comment that starts "wayout:".
//
// It creates and deletes shares with gophercloud, by the proxy in HTTPS_PROXY and NO_PROXY:
//
//	go run . --endpoint unix:///tmp/csi.sock --cloud-config cloud.conf --creds-path secret --ca-file ca.crt
//
// The files are read on each call. New credentials are used once they have logged in;
// until then the last good ones stay, and the reason is logged once. Refused ones are
// tried at most once a minute. A StorageClass may set protocol (NFS by default) and type,
// Manila's share type.
//
// A proxy or cloud that is out of reach gives Unavailable, and Probe says not ready.
// Refused credentials give Unauthenticated. Whatever else someone has to change, such as
// the proxy's password, a CA or the config, gives FailedPrecondition.
//
// # Deploying
//
// deploy/controller.yaml names three images: wayout, from "make image"; wayout-csi-driver,
// with the system's roots and this program, built with CGO_ENABLED=0, as its entry point;
// and Kubernetes' csi-provisioner. Put in your registry's names, and then:
//
//	kubectl apply -f deploy/00-namespace.yaml
//	kubectl -n wayout-csi create secret generic proxy --from-env-file=proxy.env
//	kubectl -n wayout-csi create configmap cloud-ca --from-file=ca.crt
//	kubectl -n wayout-csi create secret generic cloud-credentials --from-file=clouds.yaml
//	kubectl -n wayout-csi create configmap cloud-config --from-file=cloud.conf
//	kubectl apply -f deploy
//
// proxy.env holds HTTPS_PROXY and NO_PROXY, and a change to it needs a new pod. A Secret
// that cannot be merged stops the pod in the init container merge, whose log says why.
// The sidecar merge-watch merges each update, which the kubelet delivers in about a minute.
// Before Kubernetes 1.29, move it to containers, without its restartPolicy.
//
// # Tests
//
// "go test" runs csi-sanity's identity and controller parts, with stand-ins for Keystone and
// Manila. The lab has a real Keystone, and a node on which TestPod runs deploy/:
//
//	go mod download && go mod download -C ../.. && go mod download -C ../../tools/image
//	../../internal/test/lab/lab.sh run go test -tags lab -run 'Lab|^TestPod' -v .
//
// # Limits
//
// There is no node service and no access rule, so a volume cannot be mounted. The config's
// own TLS settings are ignored. A token, and a cloud.conf that leaves its login to a
// clouds.yaml, are refused. Manila and the provisioner are stand-ins in every test, so
// none binds a claim or uses the roles in deploy/rbac.yaml.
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
