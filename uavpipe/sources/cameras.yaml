# Focal length over picture width, in pixels, for video from each drone's main lens. They are medians of users'
# calibrations in gyroflow/lens_profiles (CC0), and single calibrations differ from them by 10% or more.
# focal_35mm is what the drone's SRT says for that lens without zoom. Names are sought in a file's tags, whatever
# their case and spaces. The Mavic 3E and 3M have the Mavic 3's lens, and the Mini 4 Pro has the Mini 3's.

mavic-3: {focal_per_width: 0.70, focal_35mm: 24, names: [Mavic 3, L2D-20c, M3E, M3M]}
mavic-air: {focal_per_width: 0.77, focal_35mm: 24, names: [Mavic Air, FC2103]}
air-2: {focal_per_width: 0.72, focal_35mm: 24, names: [Mavic Air 2, Air 2, FC3170]}
air-2s: {focal_per_width: 0.66, focal_35mm: 24, names: [Air 2S, Mavic Air 2S, FC3411]}
air-3: {focal_per_width: 0.73, focal_35mm: 24, names: [Air 3, FC8282]}
mini-2: {focal_per_width: 0.785, focal_35mm: 24, names: [Mini 2, FC7303, FC7503]}
mini-3: {focal_per_width: 0.74, focal_35mm: 24, names: [Mini 3, FC3582, FC3682]}
mini-4-pro: {focal_per_width: 0.74, focal_35mm: 24, names: [Mini 4 Pro, FC8482]}
phantom-4-pro: {focal_per_width: 0.72, focal_35mm: 24, names: [Phantom 4 Pro, P4 Professional, FC6310]}
