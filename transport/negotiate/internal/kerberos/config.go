package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
)

const (
	maxFileSize = 4 << 20 // of a configuration, a ticket cache or a keytab
	maxNesting  = 8       // of includes, and of braces
)

// A profile is the Kerberos settings: the variables, and the content of krb5.conf.
// gokrb5's own reader follows no include, and refuses values in stock files.
type profile struct {
	getenv    func(string) string
	resolver  *net.Resolver
	relations []relation // in the order in which they were read
	missing   []string   // the files that were looked for, and do not exist
}

// A relation is one "name = value" line. Its path has the section, any
// enclosing braces, and the name.
type relation struct {
	path  []string
	value string
}

// loadProfile reads the files that KRB5_CONFIG lists, or else /etc/krb5.conf.
// Like MIT's tools, it passes over those that do not exist.
func loadProfile(getenv func(string) string) (*profile, error) {
	p := &profile{getenv: getenv, resolver: net.DefaultResolver}
	for _, path := range filepath.SplitList(cmp.Or(getenv("KRB5_CONFIG"), "/etc/krb5.conf")) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			p.missing = append(p.missing, path)
			continue
		case err == nil && info.IsDir():
			err = p.readDir(path, 0)
		default:
			err = p.readFile(path, 0)
		}
		if err != nil {
			return nil, &Error{
				BadFile, "the Kerberos configuration cannot be read: " + fault.Message(err),
				"correct the file, or name another in KRB5_CONFIG",
			}
		}
	}
	return p, nil
}

var (
	// includedName matches the files that includedir reads, which leaves out editors' backups.
	includedName = lazyregexp.New(`^([\w-]+|[^.].*\.conf)$`)
	includeLine  = lazyregexp.New(`^(include|includedir)\s+([^=\s].*)$`)
	sectionLine  = lazyregexp.New(`^\[([^]]+)]`)
	lineComment  = lazyregexp.New(`(^|\s)[#;].*`)
)

func (p *profile) readDir(dir string, depth int) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || !includedName.MatchString(entry.Name()) {
			continue
		}
		if err := p.readFile(filepath.Join(dir, entry.Name()), depth); err != nil {
			return err
		}
	}
	return nil
}

func (p *profile) readFile(path string, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("includes are nested more than %d deep at %s", maxNesting, path)
	}
	text, err := files.ReadText(path, maxFileSize)
	if err != nil {
		return err
	}
	var open []string       // the section, and the name before each open brace
	var unfinished []string // the path of a "name =" whose brace is on the next line
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimSpace(lineComment.ReplaceAllString(line, ""))
		if strings.ContainsAny(line, "\x00\r") {
			return fmt.Errorf("%s is not UTF-8 text with LF or CRLF line ends", path)
		}
		if include := includeLine.FindStringSubmatch(line); include != nil {
			read := p.readFile
			if include[1] == "includedir" {
				read = p.readDir
			}
			if err := read(include[2], depth+1); err != nil {
				return err
			}
			continue
		}
		name, value, isRelation := strings.Cut(line, "=")
		name, value = strings.TrimRight(name, "* \t"), strings.TrimSpace(value)
		switch section := sectionLine.FindStringSubmatch(line); {
		case section != nil && len(open) > 1:
			return fmt.Errorf("%s lacks a closing brace before line %d", path, i+1)
		case section != nil:
			open = section[1:]
		case line == "" || open == nil: // Text before the first section is a comment.
		case line == "{" && unfinished != nil:
			open, unfinished = unfinished, nil
		case name == "}" && len(open) > 1:
			open = open[:len(open)-1]
		case name == "}":
			return fmt.Errorf("line %d of %s closes a brace that is not open", i+1, path)
		case !isRelation:
			return fmt.Errorf("line %d of %s is not of the form name = value", i+1, path)
		case len(open) > maxNesting:
			return fmt.Errorf("braces are nested more than %d deep at line %d of %s", maxNesting, i+1, path)
		case value == "":
			unfinished = slices.Concat(open, []string{name})
		case value == "{":
			open = slices.Concat(open, []string{name})
		default:
			if unquoted, err := strconv.Unquote(value); err == nil {
				value = unquoted
			}
			p.relations = append(p.relations, relation{slices.Concat(open, []string{name}), value})
		}
	}
	return nil
}

// all returns every value at a path.
func (p *profile) all(path ...string) []string {
	var values []string
	for _, r := range p.relations {
		if slices.Equal(r.path, path) {
			values = append(values, r.value)
		}
	}
	return values
}

// setting returns a value of [libdefaults]. The first one read wins.
func (p *profile) setting(name string) string { return cmp.Or(p.all("libdefaults", name)...) }

// isOff reports whether a setting that is on by default has been turned off.
func (p *profile) isOff(name string) bool {
	return slices.Contains([]string{"n", "no", "false", "nil", "0", "off"}, strings.ToLower(p.setting(name)))
}

// clockSkew returns how far this machine's clock may be from the KDC's.
func (p *profile) clockSkew() time.Duration {
	for _, unit := range []string{"", "s"} {
		if skew, err := time.ParseDuration(p.setting("clockskew") + unit); err == nil && skew > 0 {
			return skew
		}
	}
	return 5 * time.Minute
}

// realms returns the default realm, if there is one, and those of [realms].
func (p *profile) realms() []string {
	realms := p.all("libdefaults", "default_realm")
	for _, r := range p.relations {
		if r.path[0] == "realms" {
			realms = append(realms, r.path[1])
		}
	}
	return realms
}

// realmOfHost returns the realm that [domain_realm] gives a host, or "". It
// tries a.b.c, .b.c, b.c, .c and c, in that order.
func (p *profile) realmOfHost(host string) string {
	for host != "" {
		if realm := cmp.Or(p.all("domain_realm", host)...); realm != "" {
			return realm
		}
		dot := strings.IndexByte(host, '.')
		if dot < 0 {
			break
		}
		host = host[max(dot, 1):]
	}
	return ""
}
