package cloudconfig

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wayout/wayout/internal/edit"
)

// VSphereFormat is the format of vSphere's configs.
var VSphereFormat = edit.Detect{Blank: edit.Gcfg{}}

// A VCenter is one entry of a vSphere config, with what it inherits from the
// global section filled in.
type VCenter struct {
	Path   []string // of the section or mapping that is its own
	Global bool     // only the global section names it, and Path leads there

	Server, Port, User, Password, CAFile, Thumbprint string

	Insecure bool
	// NamesSecret is set when the provider is told to look for credentials in a
	// Secret or a directory of its own.
	NamesSecret bool
	// Inherits is set when the user or the password is left to the global section.
	Inherits bool
}

// ReadVSphere returns the vCenters in a document of [VSphereFormat], sorted by
// name, and last the one that only the global section names.
func ReadVSphere(doc edit.Document) ([]VCenter, error) {
	var file struct {
		Global  map[string]scalar
		Vcenter map[string]map[string]scalar
	}
	globalPath, entriesKey := []string{"global"}, "vcenter"
	if isINI(doc) {
		globalPath, entriesKey = []string{"Global"}, "VirtualCenter"
		file.Vcenter = map[string]map[string]scalar{}
		entries, _ := doc.Settings()["virtualcenter"].(map[any]any)
		for name, entry := range entries {
			if _, ok := entry.(map[any]any); !ok {
				return nil, refuse(`expected [VirtualCenter "name"], but one such section has no name`)
			}
			file.Vcenter[fmt.Sprint(name)] = nil
		}
	} else {
		if err := decodeYAML(doc, &file, "global, vcenter and each entry in it to be mappings"); err != nil {
			return nil, err
		}
		// The provider joins repeated mappings here, where the editor sees the last.
		if last, _ := doc.Get(entriesKey).(map[any]any); len(last) != len(file.Vcenter) {
			return nil, refuse("expected all vCenters under one vcenter key")
		}
	}

	global, err := readVCenter(doc, globalPath, file.Global)
	if err != nil {
		return nil, err
	}
	global.Global, global.Port = true, cmp.Or(global.Port, "443")
	var list []VCenter
	for _, name := range slices.Sorted(maps.Keys(file.Vcenter)) {
		v, err := readVCenter(doc, []string{entriesKey, name}, file.Vcenter[name])
		if err != nil {
			return nil, err
		}
		v.Server = cmp.Or(v.Server, name)
		list = append(list, v.inheriting(global))
	}
	if _, listed := file.Vcenter[global.Server]; global.Server != "" && !listed {
		list = append(list, global)
	}
	if len(list) == 0 {
		return nil, refuse(`it names no vCenter; expected a [VirtualCenter "name"] section, an entry under vcenter, or a global server`)
	}
	return list, nil
}

func readVCenter(doc edit.Document, path []string, decoded map[string]scalar) (VCenter, error) {
	field := func(ini, yaml string) []string {
		if isINI(doc) {
			return append(slices.Clip(path), ini)
		}
		return append(slices.Clip(path), yaml)
	}
	v := VCenter{Path: slices.Clip(path), Insecure: isTrue(doc.Get(field("insecure-flag", "insecureFlag")...))}
	var secretName, secretsDirectory string
	for _, f := range []struct {
		into      *string
		ini, yaml string
	}{
		{&v.Server, "server", "server"},
		{&v.Port, "port", "port"},
		{&v.User, "user", "user"},
		{&v.Password, "password", "password"},
		{&v.CAFile, "ca-file", "caFile"},
		{&v.Thumbprint, "thumbprint", "thumbprint"},
		{&secretName, "secret-name", "secretName"},
		{&secretsDirectory, "secrets-directory", "secretsDirectory"},
	} {
		var err error
		if *f.into, err = text(doc, field(f.ini, f.yaml), decoded[f.yaml]); err != nil {
			return VCenter{}, err
		}
	}
	v.NamesSecret = secretName != "" || secretsDirectory != ""
	return v, nil
}

func (v VCenter) inheriting(global VCenter) VCenter {
	v.Port = cmp.Or(v.Port, global.Port)
	v.CAFile = cmp.Or(v.CAFile, global.CAFile)
	v.Thumbprint = cmp.Or(v.Thumbprint, global.Thumbprint)
	v.Insecure = v.Insecure || global.Insecure
	v.NamesSecret = v.NamesSecret || global.NamesSecret
	if v.Inherits = !v.NamesSecret && (v.User == "" || v.Password == ""); v.Inherits {
		v.User, v.Password = cmp.Or(v.User, global.User), cmp.Or(v.Password, global.Password)
	}
	return v
}
