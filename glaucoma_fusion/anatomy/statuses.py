"""What the column `status` says of a photograph that could be read."""

OK = "ok"

NOT_FUNDUS = "not a fundus photograph"
TOO_HAZY_TO_TELL = "not a fundus photograph, or too blurred or hazy to tell"
SCREENSHOT = "a photograph within a screenshot or page: export the photograph itself"
SEVERAL_EYES = "two eyes or a stereo pair in one picture: save each as a file of its own"

NO_DISC = "no optic disc visible"
CUT_DISC = "the optic disc is cut by the edge of the picture"
DISC_TOO_HAZY = "too blurred or hazy to outline the optic disc"
DISC_TOO_DARK = "too dark to outline the optic disc"
DISC_TOO_BRIGHT = "too overexposed to outline the optic disc"
DISC_FAULTS = (NO_DISC, CUT_DISC, DISC_TOO_HAZY, DISC_TOO_DARK, DISC_TOO_BRIGHT)  # the rest of the field may be read
