#!/usr/bin/env bash
# Stores what this reeltrace writes, for the test that later ones still read it. usage: make.sh REELTRACE FOLDER
#
# Run it once for each new format, into a new folder beside this file. The folders that are here never change.
set -euo pipefail
reeltrace=$(realpath "$1")
out=$(realpath -m "$2")
mkdir "$out"
work=$(mktemp -d /tmp/videos.XXXX)
trap 'rm -r "$work"' EXIT
cd "$work"

film() {
    ffmpeg -v error -f lavfi -i "life=seed=$1:s=40x24:r=2:ratio=0.4" -t "$2" \
        -vf "gblur=sigma=0.7,scale=200:120,framerate=10:scene=100" -pix_fmt yuv420p -crf 30 "$3"
}
for seed in {11..20}; do film "$seed" 10 "training-$seed.mp4"; done
film 1 5 kept.mp4
film 2 2 forgotten.mp4
ffmpeg -v error -ss 1 -t 3 -i kept.mp4 -crf 32 query.mp4
cp query.mp4 "$out"

# An index records the name of the host that a video was added on.
run() { unshare --map-root-user --uts sh -c 'hostname example && exec "$@"' sh "$reeltrace" "$@"; }
run train training-*.mp4 --words 2048 --output default.words
run train training-*.mp4 --words 200 --recipe surf+he+twgc --output paper.words
for recipe in default surf+he+twgc+vgbs; do
    options=(--recipe "$recipe" --vocabulary "$([[ $recipe == default ]] && echo default || echo paper).words")
    index=(--index "$out/$recipe/index")
    run add kept.mp4 --id kept --title "A title" --label films "${options[@]}" "${index[@]}"
    run add forgotten.mp4 --id forgotten "${index[@]}"
    run forget forgotten "${index[@]}"
    run confirm query.mp4 kept "${index[@]}"
    run export kept --thumbnails --output "$out/$recipe/kept.reelsig" "${index[@]}"
    run backup "$out/$recipe/index.backup" "${index[@]}"
    rm "$out/$recipe/index/rocksdb/LOG"*
done
