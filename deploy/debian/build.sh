#!/usr/bin/env bash
# Makes a Debian package of a binary that needs only this system's libraries, and prints its path.
# usage: build.sh BINARY FOLDER
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
binary=$(realpath "$1")
out=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/reeltrace
version=$("$binary" --version | cut -d ' ' -f 2)

install -Ds "$binary" "$root/usr/bin/reeltrace"
"$binary" man "$root/usr/share/man/man1"
gzip -9n "$root"/usr/share/man/man1/*
for completion in bash:bash-completion/completions/reeltrace zsh:zsh/vendor-completions/_reeltrace \
    fish:fish/vendor_completions.d/reeltrace.fish; do
    "$binary" completions "${completion%%:*}" | install -Dm 644 /dev/stdin "$root/usr/share/${completion#*:}"
done
install -Dm 644 -t "$root/lib/systemd/system" "$here"/*.service
install -Dm 644 -t "$root/usr/share/reeltrace/systemd" "$here"/*.conf
install -D -t "$root/usr/share/reeltrace" "$here/../make-secrets.sh"
install -Dm 644 -t "$root/usr/share/doc/reeltrace" "$here"/../../{README,CHANGELOG,ARCHITECTURE}.md
install -Dm 644 -t "$root/usr/share/doc/reeltrace/docs" "$here"/../../docs/*
install -Dm 644 "$here/../../LICENSE" "$root/usr/share/doc/reeltrace/copyright"
install -Dm 600 "$here/environment" "$root/etc/reeltrace/environment"
install -Dm 644 /dev/stdin "$root/DEBIAN/conffiles" <<<'/etc/reeltrace/environment'
install -m 755 "$here/prerm" "$root/DEBIAN"

cd "$work"
cp "$here/control" debian
echo "reeltrace ($version) stable; urgency=medium

  * See CHANGELOG.md.

 -- $(sed -n 's/^Maintainer: //p' debian/control)  $(date -R)" >debian/changelog
dpkg-shlibdeps "$root/usr/bin/reeltrace"
dpkg-gencontrol -P"$root"
package=$out/reeltrace_${version}_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$root" "$package" >&2
echo "$package"
