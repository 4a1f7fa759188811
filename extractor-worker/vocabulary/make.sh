#!/usr/bin/env bash
# Makes default.vocabulary again. usage: make.sh REELTRACE
# The footage is random views of the photographs that README.md credits: at all sizes and angles, some blurred or
# noisy, some under text and graphics, all compressed as video is.
set -euo pipefail
reeltrace=$1
photos=/usr/share/backgrounds
names=(aitzgorri_by_Aitzol_Berasategi friends_by_Aitzol_Berasategi life_by_Aitzol_Berasategi
    picosdeeuropa_by_Aitzol_Berasategi sunset_by_Aitzol_Berasategi Picture_0B_by_freespace Picture_1A_by_freespace
    seeding_by_Clements_Engelhardt Wine_by_Jakkub_Mede)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A number from 0 to 1 that depends on the frame and the argument alone.
chance() { echo "abs(mod(43758.5453*sin(n*12.9898+$1*78.233),1))"; }

# usage: film PHOTO WIDTH FRAMES CRF FILTERS
film() {
    local view
    view="crop=720:480:'(iw-ow)*$(chance 1)':'(ih-oh)*$(chance 2)',rotate='0.5*($(chance 3)-0.5)':ow=640:oh=360"
    ffmpeg -nostdin -v error -threads 1 -i "$photos/$1.jpg" -filter_threads 1 \
        -vf "scale=$2:-2,format=gray,loop=-1:1,settb=1,setpts=N,$view,$5" -r 1 -frames:v "$3" \
        -threads 1 -pix_fmt yuv420p -c:v libx264 -preset superfast -g 1 -crf "$4" "$work/$1-$2.mp4"
}

caption() {
    local text
    text="text='$2 %{eif\\:n*7919\\:d}':font='$1':fontsize='14+40*$(chance "$3")'"
    echo "drawtext=$text:x='(w-tw)*$(chance "$3+1")':y='(h-th)*$(chance "$3+2")':$4"
}
graphics="$(caption 'DejaVu Sans' 'Quiz of five boxing wizards' 4 'fontcolor=white:borderw=2')"
graphics+=",$(caption 'DejaVu Serif' 'JUDGE MY VOW, SPHINX' 7 'fontcolor=black:box=1:boxcolor=white:boxborderw=9')"

for name in "${names[@]}"; do
    film "$name" 900 60 30 null &
    film "$name" 1200 100 36 "noise=alls=8:allf=t" &
    wait
    film "$name" 1600 130 33 "$graphics" &
    film "$name" 2200 170 38 "gblur=sigma=1.2" &
    wait
    film "$name" 3000 200 32 null &
    film "$name" 4200 200 40 "gblur=sigma=2:sigmaV=0.5" &
    wait
done
"$reeltrace" train "$work" --output "$(dirname "$0")/default.vocabulary"
