package doctor

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/trust"
)

// A kubeCluster is a kubeconfig's description of an API server.
type kubeCluster struct {
	Server     string `yaml:"server"`
	ServerName string `yaml:"tls-server-name"`
	ProxyURL   string `yaml:"proxy-url"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify"`
	CAFile     string `yaml:"certificate-authority"`
	CAData     string `yaml:"certificate-authority-data"`
}

// A kubeUser is as much of a kubeconfig's user as tells how it logs in. Doctor
// uses none of the credentials, and runs no plugin.
type kubeUser struct {
	CertFile  string `yaml:"client-certificate"`
	CertData  string `yaml:"client-certificate-data"`
	Token     string `yaml:"token"`
	TokenFile string `yaml:"tokenFile"`
	Username  string `yaml:"username"`
	Provider  any    `yaml:"auth-provider"`
}

// needsCertificate reports whether a client certificate is the user's only login.
// Beside one, kubectl runs no exec plugin.
func (u kubeUser) needsCertificate() bool {
	return u.CertFile+u.CertData != "" && u.Token+u.TokenFile+u.Username == "" && u.Provider == nil
}

// A kubeContext pairs a cluster and a user by name.
type kubeContext struct{ Cluster, User string }

// A kubeEntry is an item of any of a kubeconfig's three lists.
type kubeEntry struct {
	Name    string
	Cluster kubeCluster
	User    kubeUser
	Context kubeContext
}

// A kubeconfig is one file, or several joined.
type kubeconfig struct {
	Current                   string `yaml:"current-context"`
	Clusters, Users, Contexts []kubeEntry
}

// kubeconfigPaths returns the files that kubectl would read.
func kubeconfigPaths(getenv func(string) string) []string {
	if list := getenv("KUBECONFIG"); list != "" {
		return filepath.SplitList(list)
	}
	if home := cmp.Or(getenv("HOME"), getenv("USERPROFILE")); home != "" {
		return []string{filepath.Join(home, ".kube", "config")}
	}
	return nil
}

// readKubeconfig returns the cluster and the user of the current context, which
// are empty if there is none. As in kubectl, a missing file is passed over, and
// the first file to define a name wins.
func readKubeconfig(paths []string) (kubeCluster, kubeUser, error) {
	var all kubeconfig
	for _, path := range paths {
		text, err := files.ReadText(path, maxFileSize)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return kubeCluster{}, kubeUser{}, err
		}
		var file kubeconfig
		if yaml.Unmarshal(text, &file) != nil { // Its error could quote a secret.
			return kubeCluster{}, kubeUser{}, fmt.Errorf("%s is not a kubeconfig in YAML or JSON", path)
		}
		for i, entry := range file.Clusters {
			if ca := entry.Cluster.CAFile; ca != "" && !filepath.IsAbs(ca) {
				file.Clusters[i].Cluster.CAFile = filepath.Join(filepath.Dir(path), ca)
			}
		}
		all.Current = cmp.Or(all.Current, file.Current)
		all.Clusters = append(all.Clusters, file.Clusters...)
		all.Users = append(all.Users, file.Users...)
		all.Contexts = append(all.Contexts, file.Contexts...)
	}
	current := findEntry(all.Contexts, all.Current).Context
	return findEntry(all.Clusters, current.Cluster).Cluster, findEntry(all.Users, current.User).User, nil
}

func findEntry(entries []kubeEntry, name string) kubeEntry {
	for _, entry := range entries {
		if entry.Name == name {
			return entry
		}
	}
	return kubeEntry{}
}

// url returns the API server's address with no login or path, or nil unless it is https.
func (c kubeCluster) url() *url.URL {
	server := c.Server
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "https" || u.Host == "" {
		return nil
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}
}

// roots returns the kubeconfig's CAs, or nil if it names none or kubectl would check none.
func (c kubeCluster) roots() (*x509.CertPool, error) {
	if c.Insecure || c.CAData+c.CAFile == "" {
		return nil, nil
	}
	bundle, err := base64.StdEncoding.DecodeString(c.CAData)
	if c.CAData == "" {
		bundle, err = readNonEmpty(c.CAFile)
	}
	if err != nil {
		return nil, err
	}
	return trust.Pool(bundle)
}
