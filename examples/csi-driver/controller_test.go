package main

import (
	"context"
	"math"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
)

func ofType(name, shareType string) *csi.CreateVolumeRequest {
	req := volume(name)
	req.Parameters = map[string]string{"type": shareType}
	return req
}

func TestCreateAndDeleteAreIdempotent(t *testing.T) {
	s := newSite(t)
	d := start(t, s.options)
	req := ofType("a", "fast")
	req.CapacityRange = &csi.CapacityRange{RequiredBytes: gib + 1}
	var id string
	for range 2 {
		got, err := d.CreateVolume(t.Context(), req)
		must(t, err)
		id = got.GetVolume().GetVolumeId()
		want := storedShare{ID: id, Name: "a", Size: 2, Protocol: "NFS", Type: "fast", Status: "available"}
		if all := s.manila.list(); len(all) != 1 || all[0] != want || got.GetVolume().GetCapacityBytes() != 2*gib {
			t.Fatalf("got %v with shares %v, want only %v", got, all, want)
		}
	}
	_, err := d.CreateVolume(t.Context(), ofType("a", "slow"))
	wantStatus(t, err, codes.AlreadyExists, "type")

	for range 2 {
		_, err := d.DeleteVolume(t.Context(), &csi.DeleteVolumeRequest{VolumeId: id})
		if left := s.manila.list(); err != nil || len(left) > 0 {
			t.Fatalf("got %v, and %v is left", err, left)
		}
	}
}

func TestFailedCreateLeavesNoShare(t *testing.T) {
	type request = csi.CreateVolumeRequest
	capacity := func(required, limit int64) func(*request) {
		return func(r *request) { r.CapacityRange = &csi.CapacityRange{RequiredBytes: required, LimitBytes: limit} }
	}
	tests := []struct {
		change func(*request)
		code   codes.Code
		text   string
	}{
		{func(r *request) {
			r.VolumeCapabilities[0].AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
		}, codes.InvalidArgument, "block"},
		{func(r *request) { r.VolumeCapabilities[0].AccessMode = nil }, codes.InvalidArgument, "access mode"},
		{func(r *request) { r.VolumeContentSource = &csi.VolumeContentSource{} }, codes.InvalidArgument, "clones"},
		{func(r *request) { r.Parameters = map[string]string{"tpye": "fast"} }, codes.InvalidArgument, "tpye"},
		{func(r *request) { r.Parameters = map[string]string{"type": "unbuildable"} }, codes.Internal, "could not be built"},
		{capacity(-1, 0), codes.InvalidArgument, "negative"},
		{capacity(1, gib-1), codes.OutOfRange, "GiB"},
		{capacity(math.MaxInt64, 0), codes.OutOfRange, "GiB"},
		{capacity(1001*gib, 0), codes.ResourceExhausted, "413"},
	}
	s := newSite(t)
	d := start(t, s.options)
	for _, tt := range tests {
		req := volume("a")
		tt.change(req)
		_, err := d.CreateVolume(t.Context(), req)
		wantStatus(t, err, tt.code, tt.text)
		if left := s.manila.list(); len(left) > 0 {
			t.Fatalf("%v left %v", err, left)
		}
	}
}

func TestOneCreateAtATimeForAName(t *testing.T) {
	s := newSite(t)
	d := start(t, s.options)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := make(chan error, 1)
	go func() {
		_, err := d.CreateVolume(ctx, ofType("a", "endless"))
		first <- err
	}()
	if !eventually(func() bool { return len(s.manila.list()) == 1 }) {
		t.Fatal("no share was started")
	}
	wantStatus(t, d.create(t, "a"), codes.Aborted, "being created")
	must(t, d.create(t, "b"))
	cancel()
	wantStatus(t, <-first, codes.Canceled, "")
}

func TestDeleteReportsAShareThatStays(t *testing.T) {
	d := start(t, newSite(t).options)
	got, err := d.CreateVolume(t.Context(), ofType("a", "undeletable"))
	must(t, err)
	_, err = d.DeleteVolume(t.Context(), &csi.DeleteVolumeRequest{VolumeId: got.GetVolume().GetVolumeId()})
	wantStatus(t, err, codes.Internal, "error_deleting")
}

func TestBlockAccessIsNotConfirmed(t *testing.T) {
	d := start(t, newSite(t).options)
	req := volume("a")
	created, err := d.CreateVolume(t.Context(), req)
	must(t, err)
	req.VolumeCapabilities[0].AccessType = &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}}
	got, err := d.ValidateVolumeCapabilities(t.Context(), &csi.ValidateVolumeCapabilitiesRequest{
		VolumeId: created.GetVolume().GetVolumeId(), VolumeCapabilities: req.VolumeCapabilities,
	})
	if got.GetConfirmed() != nil || got.GetMessage() != onlyMounts {
		t.Errorf("got %v, %v", got, err)
	}
}
