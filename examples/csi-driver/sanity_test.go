package main

import (
	"context"
	"flag"
	"path/filepath"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/kubernetes-csi/csi-test/v5/pkg/sanity"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"google.golang.org/grpc"
)

// An idleNode answers csi-sanity's clean-up, which unpublishes each volume from
// a node even in the controller's tests. The identity tests ask it too.
type idleNode struct {
	csi.UnimplementedNodeServer
	identity
}

func (*idleNode) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

func (*idleNode) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (*idleNode) NodeUnpublishVolume(context.Context, *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, nil
}

func TestSanity(t *testing.T) {
	if flag.Lookup("test.count").Value.String() != "1" {
		t.Skip("Ginkgo ends the process under any other -count")
	}
	s := newSite(t)
	start(t, s.options)

	config := sanity.NewTestConfig()
	config.Address, config.ControllerAddress = "unix://"+socketPath(t), s.endpoint
	config.TargetPath, config.StagingPath = filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "staging")
	listener, err := listen(config.Address)
	must(t, err)
	node := grpc.NewServer()
	csi.RegisterIdentityServer(node, &idleNode{identity: identity{name: driverName}})
	csi.RegisterNodeServer(node, &idleNode{})
	go func() { _ = node.Serve(listener) }()
	defer node.Stop()

	defer sanity.GinkgoTest(&config).Finalize()
	gomega.RegisterFailHandler(ginkgo.Fail)
	suite, reporter := ginkgo.GinkgoConfiguration()
	suite.FocusStrings, suite.FailOnEmpty = []string{`Identity Service`, `\[Controller Server\]`}, true
	reporter.NoColor = true
	ginkgo.RunSpecs(t, "csi-sanity", suite, reporter)
	if left := s.manila.list(); len(left) > 0 {
		t.Errorf("shares are left: %v", left)
	}
}
