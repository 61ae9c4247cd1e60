package sidecar

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	contract "github.com/wayout/wayout/internal/sidecar"
	"github.com/wayout/wayout/transport/negotiate"
)

// A kerberosDir has copies of the last good krb5.conf and keytab, which each login reads.
type kerberosDir string

// getenv is a [negotiate.Options.KerberosEnv] that leads to no file outside the directory.
func (d kerberosDir) getenv(name string) string {
	switch name {
	case "KRB5_CONFIG":
		return filepath.Join(string(d), contract.Krb5ConfKey)
	case "KRB5CCNAME": // It never exists, since tickets are kept in memory.
		return filepath.Join(string(d), "tickets")
	case "KRB5_CLIENT_KTNAME":
		return filepath.Join(string(d), contract.KeytabKey)
	}
	return ""
}

// set replaces the files, if the new ones can be read. Either may be nil.
func (d kerberosDir) set(conf, keytab []byte) error {
	next := d + "-next"
	defer os.RemoveAll(string(next))
	if err := next.write(conf, keytab); err != nil {
		return err
	}
	if err := negotiate.CheckKerberosFiles(next.getenv); err != nil {
		// The reader knows the files as keys of a Secret.
		return errors.New(strings.ReplaceAll(fault.Message(err), string(next)+string(filepath.Separator), ""))
	}
	return d.write(conf, keytab)
}

func (d kerberosDir) write(conf, keytab []byte) (err error) {
	for name, data := range map[string][]byte{contract.Krb5ConfKey: conf, contract.KeytabKey: keytab} {
		if path := filepath.Join(string(d), name); data == nil {
			err = os.Remove(path)
		} else {
			_, err = files.Write(path, data, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
