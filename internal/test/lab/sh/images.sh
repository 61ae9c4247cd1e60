# shellcheck shell=bash
# Images for the node, made of the host's files. Each runs as user 65532, and one with no entry point sleeps unless given a command.

readonly IMAGE_PACKAGES=(bash dash coreutils grep sed ca-certificates curl wget git openjdk-17-jre-headless python3-{requests,httpx})

import_layer() { # NAME; imports layer.tar, in the current directory, as localhost/NAME:lab, with the entry point ENTRYPOINT if that is set
  local start='"Cmd": ["sleep", "2147483647"]'
  [[ -z ${ENTRYPOINT-} ]] || start="\"Entrypoint\": [\"$ENTRYPOINT\"]"
  printf '{"architecture": "%s", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]},
    "config": {"User": "65532:65532", "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], %s}}\n' \
    "$(dpkg --print-architecture)" "$(openssl sha256 -r layer.tar | cut -d ' ' -f 1)" "$start" >config.json
  printf '[{"Config": "config.json", "RepoTags": ["localhost/%s:lab"], "Layers": ["layer.tar"]}]\n' "$1" >manifest.json
  tar -c manifest.json config.json layer.tar | ctr images import - >/dev/null
}
make_root() { # moves to a directory that ends with the calling subshell, and starts a file system in its root/
  umask 022
  WORK=$(mktemp -d "$LAB_DIR/images/work.XXXXXX"); trap 'rm -rf "$WORK"' EXIT; cd "$WORK"
  mkdir -p root/{etc,usr/local/bin}; install -dm 1777 root/tmp
  printf '%s\n' 'root:x:0:0::/root:/bin/sh' 'nonroot:x:65532:65532::/tmp:/bin/sh' >root/etc/passwd
}
libraries() { # PROGRAM; lists its loader and shared libraries, of which a static program has none
  local listing
  listing=$(ldd "$1" 2>/dev/null) || return 0
  [[ $listing != *'not found'* ]] || die "$1 needs a library that is not found: $listing"
  grep -o '/[^ ]*' <<<"$listing" || true
}

image_busybox() ( # NAME PROGRAM...
  [[ $1 =~ ^[a-z0-9]+([._/-][a-z0-9]+)*$ ]] || die "NAME may hold only lower-case letters and digits, joined by / . _ -"
  programs=()
  for program in "${@:2}"; do programs+=("$(realpath -se "$program")"); done
  make_root
  install -D /bin/busybox root/bin/busybox
  for applet in $(/bin/busybox --list); do [[ $applet == busybox ]] || ln -s busybox "root/bin/$applet"; done
  install -Dm 644 {,root}/etc/ssl/certs/ca-certificates.crt
  for program in "${programs[@]}"; do
    install "$program" root/usr/local/bin
    needed=$(libraries "$program")
    for file in $needed; do
      if [[ $file == */ld-linux* ]]; then install -D "$file" "root$file"; else install -Dt root/usr/lib "$file"; fi
    done
  done
  tar -C root --numeric-owner -cf layer.tar .
  import_layer "$1"
)

with_dependencies() { # PACKAGE...; lists them and all that they need, taking the first installed of any alternatives
  dpkg-query -Wf '${db:Status-Status};${Package};${Pre-Depends},${Depends}\n' | awk -F ';' -v wanted="$*" '
    function visit(name,    groups, choices, g, c, n) {
      if (seen[name]++) return
      print name; split(needs[name], groups, ",")
      for (g in groups) {
        n = split(groups[g], choices, "|")
        for (c = 1; c <= n; c++) if (choices[c] in needs) { visit(choices[c]); break }
      }
    }
    $1 == "installed" { gsub(/\([^)]*\)|:any| /, "", $3); needs[$2] = $3 }
    END { split(wanted, names, " "); for (i in names) visit(names[i]) }'
}
debian_files() { # lists the files of IMAGE_PACKAGES, and those made as they were installed, relative to /
  local file
  {
    with_dependencies "${IMAGE_PACKAGES[@]}" | xargs dpkg-query -L
    find /etc/ssl/certs /usr/lib/jvm/java-17-*/lib/server
    printf '%s\n' /bin /sbin /lib /lib64
  } | sed -En 's#^/(bin|sbin|lib|lib64)/#/usr&#; \#^/usr/share/(doc|man|info|locale)/#d; \#^/[^.]#p' | while read -r file; do
    [[ ! -e $file && ! -L $file ]] || echo "${file#/}"
    [[ ! -d $file/__pycache__ ]] || printf '%s\n' "$file"/__pycache__/* | cut -c 2-
  done | LC_ALL=C sort -u
}
image_clients() (
  exec 8>"$LAB_DIR/images/clients.lock"; flock 8
  [[ ! -e $LAB_DIR/images/clients ]] || exit 0
  make_root
  # Node keeps its path, where it looks for its libraries and its OpenSSL settings.
  for file in "$CLIENTS"/{bin/node,ssl/cert.pem,ssl/openssl.cnf} $(libraries "$CLIENTS/bin/node"); do
    [[ $file != "$CLIENTS"/* ]] || install -D "$file" "root$file"
  done
  ln -s "$CLIENTS/bin/node" "/usr/lib/jvm/java-17-openjdk-$(dpkg --print-architecture)/bin/"{java,keytool} root/usr/local/bin
  debian_files >files
  # Our own files come last and win, as the way to Node may lead through /root, which Debian closes to other users.
  tar --numeric-owner -cf layer.tar -C / --no-recursion --verbatim-files-from -T "$PWD/files" -C "$PWD/root" --recursion .
  import_layer clients
  touch "$LAB_DIR/images/clients"
)

cmd_image() { # archive FILE | busybox NAME PROGRAM... | program NAME PROGRAM | clients
  local ENTRYPOINT=
  cmd_node
  case $1/$# in
    archive/2) ctr images import - <"$2" >/dev/null ;;
    busybox/1) usage ;;
    busybox/*) image_busybox "${@:2}" ;;
    program/3) ENTRYPOINT=/usr/local/bin/${3##*/}; image_busybox "${@:2}" ;;
    clients/1) image_clients ;;
    *) usage ;;
  esac
}
