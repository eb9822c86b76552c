#!/usr/bin/env bash
# A small 64-bit ARM Debian in the folder $1: root/, kernel and initrd. None of its programs is run.
# It has no compiler, pip or network, and a shell on its console for the tests.
set -euo pipefail
cd "$1"
mkdir -p apt/lists/partial apt/archives/partial root/usr/{bin,sbin,lib} linux early/{bin,dev,root}
for folder in bin sbin lib; do ln -s "usr/$folder" "root/$folder"; done
touch apt/status
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
     -o "Dir::State=$PWD/apt" -o "Dir::State::status=$PWD/apt/status" -o "Dir::Cache=$PWD/apt")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends base-files bash coreutils dash \
    diffutils dpkg grep libc-bin mount sed tar util-linux kmod systemd udev python3 libstdc++6

mkdir -p root/var/lib/dpkg/{info,updates}
for package in apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C root
    { dpkg-deb --field "$package" | sed '/^Conffiles:/d'; printf 'Status: install ok installed\n\n'; } \
        >> root/var/lib/dpkg/status
    : > "root/var/lib/dpkg/info/$(dpkg-deb --field "$package" Package).list"
done
systemd-sysusers --root="$PWD/root" 2> /dev/null
systemd-machine-id-setup --root="$PWD/root" 2> /dev/null
ln -s /dev/null root/etc/systemd/system/serial-getty@ttyAMA0.service
ln -s /dev/null root/etc/systemd/system/getty-static.service
ln -s /dev/null root/etc/systemd/system/ldconfig.service
mkdir -p root/etc/systemd/system/multi-user.target.wants
ln -s ../console.service root/etc/systemd/system/multi-user.target.wants/
cat > root/etc/systemd/system/console.service << 'END'
[Service]
ExecStart=/bin/sh -c 'stty -echo; echo console is ready; PS1= PS2= exec sh'
StandardInput=tty
TTYPath=/dev/ttyAMA0
END

name=$(apt-cache "${apt[@]:2}" depends linux-image-arm64 | awk '/Depends/ { print $2; exit }')
(cd linux && "${apt[@]}" download "$name" busybox-static && for each in *.deb; do dpkg-deb -x "$each" .; done)
version=${name#linux-image-}
[ ! -d linux/usr/lib/modules ] || { mkdir -p linux/lib && mv linux/usr/lib/modules linux/lib; }
cp linux/boot/vmlinuz-* kernel
depmod -b linux "$version"
modules() { for each; do modprobe -d linux -S "$version" --show-depends "$each"; done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'; }
mkdir -p "root/lib/modules/$version"
cp linux/lib/modules/"$version"/modules.{builtin*,order} "root/lib/modules/$version"
modules xhci-pci ftdi_sio vivid | xargs cp -t "root/lib/modules/$version"
depmod -b root "$version"

cp "$(find linux -name busybox -type f -path '*bin*')" early/bin/
{
    echo '#!/bin/busybox sh'
    for module in $(modules virtio_pci virtio_blk crc32c_generic ext4); do
        cp "$module" early/ && echo "/bin/busybox insmod /${module##*/}"
    done
    echo '/bin/busybox mount -t devtmpfs dev /dev'
    echo '/bin/busybox mount -t ext4 -o "$access" /dev/vda /root'
    echo 'exec /bin/busybox switch_root /root /lib/systemd/systemd'
} > early/init
chmod +x early/init
(cd early && find . | cpio --quiet -o -H newc) > initrd
rm -r apt linux early
