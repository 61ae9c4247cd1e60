package settingsfile

import (
	"strings"
	"testing"
)

var envCases = []parseCase{
	{name: "keeps what bears on a route", text: "TOKEN=x\nno_proxy=\nNODE_USE_ENV_PROXY=1\nNODE_OPTIONS=--a --b\nKUBERNETES_SERVICE_HOST=10.0.0.1",
		want: pairs("KUBERNETES_SERVICE_HOST=10.0.0.1", "NODE_OPTIONS=--a --b", "NODE_USE_ENV_PROXY=1", "no_proxy=")},
	{name: "Java's options", text: "JAVA_HOME=/j\nJAVA_TOOL_OPTIONS=\"-Xmx1g -Dhttps.proxyHost=p\"", want: pairs("JAVA_TOOL_OPTIONS=-Xmx1g -Dhttps.proxyHost=p")},
	{name: "no proxy", text: `PATH="/bin"`, note: "sets no proxy"},
	{name: "quotes", text: `no_proxy="a",'$b'\ "\"c\""`, want: pairs(`no_proxy=a,$b "c"`)},
	{name: "ANSI quotes", text: `no_proxy=$'a\nb\x2cc\''`, want: pairs("no_proxy=a\nb,c'")},
	{name: "quoted assignment", text: `export "no_proxy=a b" 'http_proxy=p'`, want: pairs("http_proxy=p", "no_proxy=a b")},
	{name: "comment", text: "http_proxy=http://u:a#b@p # it's ours", want: pairs("http_proxy=http://u:a#b@p")},
	{name: "continuations", text: "export no_proxy=a,\\\nb \\\n  http_proxy=\"p\\\n:1\"", want: pairs("http_proxy=p:1", "no_proxy=a,b")},
	{name: "lines in quotes", text: "no_proxy=\"a,\nb\"", want: pairs("no_proxy=a,\nb")},
	{name: "several on a line", text: "http_proxy=p https_proxy= no_proxy=a; export http_proxy https_proxy no_proxy;", want: pairs("http_proxy=p", "https_proxy=", "no_proxy=a")},
	{name: "and", text: "export http_proxy=p && export no_proxy=a", want: pairs("http_proxy=p", "no_proxy=a")},
	{name: "spaces round =", text: `http_proxy = "p"`, want: pairs("http_proxy=p"), note: "space"},
	{name: "bare separators", text: "export NO_PROXY=a, b;c|d ; e", want: pairs("NO_PROXY=a, b;c|d ; e"), note: "a shell would cut"},
	{name: "JSON array", text: `NO_PROXY=["a", "b"]`, want: pairs(`NO_PROXY=["a", "b"]`)},
	{name: "odd password", text: `http_proxy=http://CORP\me:1;x=it's&@p`, want: pairs(`http_proxy=http://CORP\me:1;x=it's&@p`)},
	{name: "apostrophes elsewhere", text: "A=it's\nhttp_proxy=p\nB=it's", want: pairs("http_proxy=p")},
	{name: "unset", text: "export http_proxy=p no_proxy=a\nunset -v http_proxy", want: pairs("no_proxy=a")},
	{name: "declare", text: "declare -x OLDPWD\ndeclare -x http_proxy=\"p\"\ndeclare -- no_proxy=\"a\"", want: pairs("http_proxy=p"), note: "not exported"},
	{name: "references", text: "H=p\nhttp_proxy=http://${H}:1\nno_proxy=a\nno_proxy=$no_proxy,b\nno_proxy+=,c", want: pairs("http_proxy=http://p:1", "no_proxy=a,b,c")},
	{name: "defaults", text: "http_proxy=${P:-\"p\"}\nno_proxy=${no_proxy:+$no_proxy,}a", want: pairs("http_proxy=p", "no_proxy=a"), note: "taken as unset"},
	{name: "inherited list", text: "NO_PROXY=$NO_PROXY,x", want: pairs("NO_PROXY=x"), note: "left out"},
	{name: "a gap never widens", text: "NO_PROXY=*$D,a,$(hostname -s).corp,`id`", want: pairs("NO_PROXY=a"), note: "left out"},
	{name: "dollar in a password", text: "export http_proxy=http://u:a$hunter2$$@p", want: pairs("http_proxy=http://u:a$hunter2$$@p"), note: "kept as written"},
	{name: "password that names a variable", text: "b=\nhttp_proxy=http://u:hunter2$b@p", want: pairs("http_proxy=http://u:hunter2@p"), note: "%24"},
	{name: "typed at a prompt", text: "$ export http_proxy=p\n$ export no_proxy=a", want: pairs("http_proxy=p", "no_proxy=a")},
	{name: "after a block", text: "if true; then\n  A=1\nfi\nexport http_proxy=p", want: pairs("http_proxy=p"), note: "not run"},
	{name: "source beside a proxy", text: "export http_proxy=p\n. ./more", want: pairs("http_proxy=p"), note: "line 2"},
	{name: "other tools' syntax elsewhere", text: "A=${a.b}\nB=x$y'z(\nC=\"${a.b}\"\nhttp_proxy=p", want: pairs("http_proxy=p")},
	{name: "no home directory", text: "no_proxy=${A:-~root}", want: pairs("no_proxy=~root")},
	{name: "here-document", text: "export http_proxy=p\ncat <<EOF >x\nit's\nEOF\nexport no_proxy=a", want: pairs("http_proxy=p", "no_proxy=a")},
	{name: "block after an assignment", text: "A=$(x) || {\n  exit\n}\nB=1; if x; then\n  y\nfi\nexport http_proxy=p", want: pairs("http_proxy=p")},
	{name: "commands with no export", text: "http_proxy=p\nulimit -n 65536 || true\numask 022", want: pairs("http_proxy=p"), note: "not run"},
	{name: "value with its own name", text: `NO_PROXY="NO_PROXY=a"`, want: pairs("NO_PROXY=NO_PROXY=a")},
	{name: "array and zsh", text: "plugins=(\n  git\n)\necho ${(%):-%n}\nexport http_proxy=p", want: pairs("http_proxy=p")},

	{name: "bad shell", text: "export A=1\nif hunter2; then\n", err: "line 2"},
	{name: "bad expansion", text: "http_proxy=http://u:${hunter2.x}@p", err: "line 1"},
	{name: "host set in a condition", text: "H=a\ntrue && H=b\nexport http_proxy=$H", err: "may not run"},
	{name: "unknown proxy", text: "https_proxy=$http_proxy", err: "https_proxy (line 1)"},
	{name: "unknown host", text: "https_proxy=http://u:hunter2@$HOST", err: "not known"},
	{name: "command", text: "https_proxy=$(echo hunter2)", err: "not run"},
	{name: "passed through", text: "A=1\nHTTP_PROXY\n", err: "line 2"},
	{name: "source alone", text: "export A=1\nsource more", err: "line 2"},
	{name: "export of a command", text: "export A=1\nexport $(cat .env)", err: "line 2"},
	{name: "function", text: "export http_proxy=p\noff() {\n  unset http_proxy\n}", err: "line 3"},
	{name: "condition", text: "[ -n \"$A\" ] && export http_proxy=p", err: "line 1"},
	{name: "csh", text: "setenv http_proxy http://u:hunter2@p", err: "line 1"},
	{name: "wrapped", text: "export no_proxy=a,b\nc.example,d", err: "rest of no_proxy"},
	{name: "open quote", text: "A=1\nhttp_proxy=\"hunter2", err: "line 2"},
	{name: "quote that swallows", text: "A=\"x\nhttp_proxy=p\nB=y\"", err: "line 1"},
	{name: "typographic quotes", text: "no_proxy=“a,b”", err: "typographic"},
	{name: "separators lost", text: "PATH=/binHTTP_PROXY=pHOME=/", err: "inside another value"},
	{name: "kubectl set env", text: "# Deployment a, container b\n# HTTP_PROXY from secret s, key k\nA=1", err: "not known"},
}

func TestEnvFiles(t *testing.T) { runCases(t, envCases) }

var printedCases = []parseCase{
	{name: "env is literal", text: "HOME=/h\nPS1=\"\nBASH_FUNC_f%%=() {  echo\n}\nhttp_proxy=http://u:$HOME@p\nno_proxy=a #b\n_=/usr/bin/env",
		want: pairs("http_proxy=http://u:$HOME@p", "no_proxy=a #b")},
	{name: "env through grep", text: "$ env | grep -i proxy\nno_proxy=$A", want: pairs("no_proxy=$A")},
	{name: "env, wrapped", text: "SHLVL=1\nno_proxy=a,\nb", err: "line 3"},
	{name: "set", text: "BASH_VERSINFO=([0]=\"5\" [1]=\"2\")\nIFS=$' \\t\\n'\nSHLVL=1\nno_proxy='a b'\noff () \n{ \n    unset no_proxy\n}", want: pairs("no_proxy=a b")},
	{name: "environ", text: "A=x\nhttp_proxy=no\x00no_proxy=\"a\n$b\"\x00https_proxy=\x00", want: pairs("https_proxy=", "no_proxy=\"a\n$b\"")},
	{name: "environ between prompts", text: "$ cat /proc/1/environ\nhttp_proxy=p\x00A=1\x00me@host:~$ \n", want: pairs("http_proxy=p")},
	{name: "environ with a repeat", text: "http_proxy=p\x00http_proxy=q\x00", want: pairs("http_proxy=p"), note: "twice"},
	{name: "environ overwritten", text: "nginx: hunter2\x00\x00\x00", err: "entry 1"},
}

func TestPrintedEnvironments(t *testing.T) { runCases(t, printedCases) }

var systemdCases = []parseCase{
	{name: "show", text: `Environment=HTTP_PROXY=p "NO_PROXY=a b"`, want: pairs("HTTP_PROXY=p", "NO_PROXY=a b")},
	{name: "reset and unset", text: "[Service]\nEnvironment=http_proxy=p\nEnvironment=\nUnsetEnvironment=no_proxy\nEnvironment=no_proxy=a all_proxy='q'", want: pairs("all_proxy=q")},
	{name: "percent and dollar", text: "[Manager]\nDefaultEnvironment=http_proxy=http://u:%%40$hunter2@p", want: pairs("http_proxy=http://u:%40$hunter2@p"), note: "expands nothing"},
	{name: "specifier", text: "[Service]\nEnvironment=http_proxy=http://u:%40hunter2@p no_proxy=a", want: pairs("no_proxy=a"), findings: "unit-specifier http_proxy"},
	{name: "percent-encoding that is a specifier", text: "[Service]\nEnvironment=http_proxy=q\nEnvironment=http_proxy=http://u:%C3%A9@p", want: pairs("http_proxy=q"), findings: "unit-specifier http_proxy"},
	{name: "host name specifier", text: "[Service]\nEnvironment=no_proxy=%H,a", want: pairs("no_proxy=a"), note: "left out"},
	{name: "percent before no letter", text: "[Service]\nEnvironment=http_proxy=u:a%-%@p", want: pairs("http_proxy=u:a%-%@p")},
	{name: "full dump", text: "Type=notify\nMainPID=1\nEnvironment=\"http_proxy=u:%40%%\\$@p\"\nId=a.service", want: pairs("http_proxy=u:%40%%$@p")},
	{name: "two units shown", text: "$ systemctl show -p Environment a b\nEnvironment=A=1\n\nEnvironment=http_proxy=p", err: "two units"},
	{name: "no section", text: "Environment=http_proxy=p\nEnvironment=no_proxy=a", findings: "line-ignored http_proxy, line-ignored no_proxy"},
	{name: "no section, one line", text: `Environment="http_proxy=p"`, findings: "line-ignored http_proxy"},
	{name: "no section, by its path", path: "a.service.d/p.conf", text: "Environment=http_proxy=p", findings: "line-ignored http_proxy"},
	{name: "no section, by its name", path: "/tmp/http-proxy.conf", text: "Environment=http_proxy=p", findings: "line-ignored http_proxy"},
	{name: "no section in a later file", text: "# /lib/a.service\n[Service]\nEnvironmentFile=-/x\n\n# /etc/a.service.d/p.conf\nEnvironment=http_proxy=p", findings: "line-ignored http_proxy", note: "EnvironmentFile"},
	{name: "manager's directive in a service", text: "[Service]\nDefaultEnvironment=http_proxy=p", findings: "line-ignored http_proxy"},
	{name: "service's directive in the manager", text: "[Manager]\nEnvironment=http_proxy=p", findings: "line-ignored http_proxy"},
	{name: "no directive", text: "[Service]\nhttp_proxy=p", findings: "line-ignored http_proxy"},
	{name: "unset by value", text: "[Service]\nUnsetEnvironment=\"http_proxy=p\" all_proxy=x\nEnvironment=http_proxy=p all_proxy=q", want: pairs("all_proxy=q"), findings: "unit-unset http_proxy"},
	{name: "reference", text: "[Service]\nEnvironment=http_proxy=p https_proxy=$http_proxy", want: pairs("http_proxy=p"), findings: "reference-not-expanded https_proxy"},
	{name: "unknown escape", text: "[Service]\nEnvironment=no_proxy=a\\sb http_proxy=CORP\\me:hunter2@p all_proxy=q", want: pairs("no_proxy=a b"), findings: "line-ignored http_proxy, line-ignored all_proxy"},
	{name: "bare space", text: "[Service]\nEnvironment=no_proxy=a, b", want: pairs("no_proxy=a,"), findings: "value-cut no_proxy"},
	{name: "comment in a continued line", text: "[Service]\nEnvironment=http_proxy=p \\\n# all_proxy=q \\\n no_proxy=a", want: pairs("http_proxy=p", "no_proxy=a")},
	{name: "escapes", text: `Environment="http_proxy=http://CORP\edith:a\x2cb\'@p"`, want: pairs(`http_proxy=http://CORP\edith:a,b'@p`)},
	{name: "long line", text: "[Service]\nEnvironment=no_proxy=" + strings.Repeat("a,", 4000), want: pairs("no_proxy=" + strings.Repeat("a,", 4000))},
	{name: "file", text: "[Service]\nEnvironmentFile=/etc/default/x", err: "line 2"},
	{name: "wrong section", text: "[Unit]\nEnvironment=http_proxy=p", findings: "line-ignored http_proxy"},
	{name: "open quote", text: "[Service]\nEnvironment=\"http_proxy=hunter2", err: "line 2"},
}

func TestSystemdUnits(t *testing.T) { runCases(t, systemdCases) }

const pamFile = "/etc/environment"

var pamCases = []parseCase{
	{name: "plain", path: pamFile, text: "export http_proxy=\"u:a$b@p\"\nno_proxy='a,\\\nb'\nall_proxy=q\nall_proxy", want: pairs("http_proxy=u:a$b@p", "no_proxy=a,b")},
	{name: "reference", path: pamFile, text: "http_proxy=p\nhttps_proxy=$http_proxy", want: pairs("http_proxy=p"), findings: "reference-not-expanded https_proxy"},
	{name: "reference in a list", text: "$ cat /etc/environment\nno_proxy=${no_proxy},a", want: pairs("no_proxy=${no_proxy},a"), findings: "reference-not-expanded no_proxy"},
	{name: "known by Ubuntu's PATH", text: "PATH=\"/usr/local/sbin:/usr/local/bin:/bin\"\nhttp_proxy=$A", findings: "reference-not-expanded http_proxy"},
	{name: "hash in a password", path: pamFile, text: `http_proxy="http://u:hunter2#x@p"`, findings: "value-cut http_proxy"},
	{name: "comment after quotes", path: pamFile, text: `http_proxy="http://p:1" # ours`, findings: "value-cut http_proxy"},
	{name: "hash in a list", path: pamFile, text: "no_proxy=a#b,c", want: pairs("no_proxy=a"), findings: "value-cut no_proxy"},
	{name: "space before =", path: pamFile, text: "http_proxy = p", findings: "line-ignored http_proxy"},
	{name: "environment.d expands", path: "/etc/environment.d/p.conf", text: "A=p\nhttp_proxy=$A", want: pairs("http_proxy=p"), note: "References are expanded"},
}

func TestEtcEnvironment(t *testing.T) { runCases(t, pamCases) }

var distributionCases = []parseCase{
	{name: "SUSE, off", text: "PROXY_ENABLED=\"no\"\nHTTP_PROXY=p", findings: "proxy-disabled PROXY_ENABLED"},
	{name: "SUSE, off and empty", text: "PROXY_ENABLED=\"no\"\nHTTP_PROXY=", want: pairs("HTTP_PROXY="), note: "sets no proxy"},
	{name: "SUSE, on", text: "## Type: yesno\nPROXY_ENABLED=yes\nHTTP_PROXY=p", want: pairs("HTTP_PROXY=p", "http_proxy=p")},
	{name: "SUSE takes only yes", path: "/etc/sysconfig/proxy", text: "PROXY_ENABLED=true\nHTTP_PROXY=p", findings: "proxy-disabled PROXY_ENABLED"},
	{name: "SUSE, on too late", path: "/etc/sysconfig/proxy", text: "HTTP_PROXY=p\nPROXY_ENABLED=yes", findings: "line-ignored HTTP_PROXY"},
	{name: "an application's switch", text: "PROXY_ENABLED=true\nHTTP_PROXY=p", want: pairs("HTTP_PROXY=p")},
	{name: "an application's switch, off", text: "PROXY_ENABLED=false\nHTTP_PROXY=p", want: pairs("HTTP_PROXY=p")},
	{name: "a profile's switch", text: "export PROXY_ENABLED=no\nexport HTTP_PROXY=p", want: pairs("HTTP_PROXY=p")},
	{name: "a service's switch", path: "/etc/sysconfig/app", text: "PROXY_ENABLED=true\nHTTP_PROXY=p", want: pairs("HTTP_PROXY=p")},
	{name: "containerd agrees in the other case", text: "CONTAINERD_HTTP_PROXY=p\nhttp_proxy=p", want: pairs("http_proxy=p")},
	{name: "containerd alone", text: "CONTAINERD_https_proxy=p\nNO_PROXY=a", want: pairs("NO_PROXY=a", "https_proxy=p"), note: "image pulls"},
	{name: "containerd agrees", text: "CONTAINERD_HTTP_PROXY=p\nHTTP_PROXY=p", want: pairs("HTTP_PROXY=p")},
	{name: "containerd differs", text: "[Service]\nEnvironment=CONTAINERD_HTTP_PROXY=hunter2 HTTP_PROXY=p", want: pairs("HTTP_PROXY=p"), findings: "containerd-differs CONTAINERD_HTTP_PROXY"},
}

func TestDistributionsVariables(t *testing.T) { runCases(t, distributionCases) }
