package cloudconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/edit"
)

// VSphere describes the config of vSphere's cloud provider and CSI driver.
var VSphere = &Cloud{
	Name:      "vsphere",
	Title:     vSphereTitle,
	Format:    vSphereFormat,
	signature: `^[ \t]*\[[ \t]*VirtualCenter\b|` + keyPattern(`vcenter|datacenters|insecure-?flag`),
	logins:    vSphereLogins,
}

const vSphereTitle = "vSphere"

var vSphereFormat = edit.Detect{Blank: edit.Gcfg{}}

// The fields of an entry that hold its credentials, in both formats.
const (
	VSphereUser     = "user"
	VSpherePassword = "password"
)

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

// Name returns the name of the entry. The global section goes by its server.
func (v VCenter) Name() string {
	if v.Global {
		return v.Server
	}
	return v.Path[len(v.Path)-1]
}

// ParseVSphere is [ReadVSphere] for a file as it was saved.
func ParseVSphere(file []byte) ([]VCenter, *LoginProblem) {
	doc, err := Parse(vSphereFormat, file)
	if err != nil {
		return nil, unusable(vSphereTitle, err)
	}
	vcenters, err := ReadVSphere(doc)
	if err != nil {
		return nil, unusable(vSphereTitle, err)
	}
	return vcenters, nil
}

// ReadVSphere returns the vCenters in a vSphere config, sorted by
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
	global.Global = true
	global.Port = cmp.Or(global.Port, "443")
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

// readVCenter reads the section or mapping at path. For YAML, decoded holds its fields
// as they are written.
func readVCenter(doc edit.Document, path []string, decoded map[string]scalar) (VCenter, error) {
	field := func(ini, yaml string) []string {
		if isINI(doc) {
			return append(slices.Clip(path), ini)
		}
		return append(slices.Clip(path), yaml)
	}
	var firstErr error
	get := func(ini, yaml string) string {
		value, err := stringField(doc, field(ini, yaml), decoded[yaml])
		firstErr = cmp.Or(firstErr, err)
		return value
	}
	v := VCenter{
		Path:        slices.Clip(path),
		Server:      get("server", "server"),
		Port:        get("port", "port"),
		User:        get(VSphereUser, VSphereUser),
		Password:    get(VSpherePassword, VSpherePassword),
		CAFile:      get("ca-file", "caFile"),
		Thumbprint:  get("thumbprint", "thumbprint"),
		Insecure:    isTrue(doc.Get(field("insecure-flag", "insecureFlag")...)),
		NamesSecret: get("secret-name", "secretName")+get("secrets-directory", "secretsDirectory") != "",
	}
	return v, firstErr
}

// inheriting returns the entry with what it lacks taken from the global section.
func (v VCenter) inheriting(global VCenter) VCenter {
	v.Port = cmp.Or(v.Port, global.Port)
	v.CAFile = cmp.Or(v.CAFile, global.CAFile)
	v.Thumbprint = cmp.Or(v.Thumbprint, global.Thumbprint)
	v.Insecure = v.Insecure || global.Insecure
	v.NamesSecret = v.NamesSecret || global.NamesSecret
	v.Inherits = !v.NamesSecret && (v.User == "" || v.Password == "")
	if v.Inherits {
		v.User, v.Password = cmp.Or(v.User, global.User), cmp.Or(v.Password, global.Password)
	}
	return v
}

// vSphereLogins returns a login for each vCenter, and marks those that repeat an earlier one.
func vSphereLogins(config []byte, _ LoginOptions) ([]Login, *LoginProblem) {
	vcenters, problem := ParseVSphere(config)
	type account struct{ server, port, user, password string }
	first := map[account]string{}
	var logins []Login
	for _, v := range vcenters {
		key := account{strings.ToLower(v.Server), v.Port, v.User, v.Password}
		logins = append(logins, Login{Entry: v.Name(), Repeats: first[key], TLS: v.tls()})
		first[key] = cmp.Or(first[key], v.Name())
	}
	return logins, problem
}

// tls returns what govmomi would trust. It checks a thumbprint in DialTLSContext,
// which net/http does not call for a tunnel through a proxy.
func (v VCenter) tls() TLS {
	settings := TLS{
		Insecure: v.Insecure, Thumbprint: v.Thumbprint, Host: v.Server, Port: v.Port,
		CAAdvice:                "the config names its CAs in ca-file (caFile in YAML), and then no others count",
		ThumbprintAdvice:        "once you know that this certificate is the vCenter's, set thumbprint to exactly the one shown, or set ca-file (caFile in YAML)",
		ProxiedThumbprintAdvice: "govmomi ignores the thumbprint behind a proxy, so set ca-file (caFile in YAML), or add the vCenter to NO_PROXY",
	}
	for _, path := range filepath.SplitList(v.CAFile) {
		settings.CAs = append(settings.CAs, PEM{Path: path})
	}
	return settings
}
