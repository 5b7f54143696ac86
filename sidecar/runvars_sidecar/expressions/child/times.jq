# Added to the prelude when a program reads times. libjq's strptime skips a zone without applying it.
def _stock_strptime($format): strptime($format);
def _stock_fromdate: fromdate;
def _offset_pattern: "Z|[-+][0-9]{2}(?::?[0-9]{2})?";

def _offset_seconds:
  if startswith("+") or startswith("-") then
    (.[1:3] | tonumber) as $hours
    | (if length > 3 then .[-2:] | tonumber else 0 end) as $minutes
    | if $hours > 23 or $minutes > 59 then error("\(tojson) is not an offset from UTC") end
    | (if startswith("-") then -60 else 60 end) * ($hours * 60 + $minutes)
  else 0 end;

# The Unix time of a broken-down time at an offset. mktime alone would make March 2 of February 30.
# A format without a day leaves it 0, and a leap second can only end a day of UTC.
def _unix_time($offset; $text):
  [.[0], .[1], ([.[2], 1] | max)] as $day
  | ($day + [0, 0, 0, 0, 0] | mktime) as $midnight
  | ($midnight + .[3] * 3600 + .[4] * 60 + .[5] - $offset) as $time
  | if ($midnight | gmtime[:3]) == $day and (.[5] < 60 or (.[5] == 60 and $time % 86400 == 0)) then $time
    else error("date \($text | tojson) does not exist") end;

# Gives [the broken-down time, the zone's text], or nothing. To find the zone, each piece of the text that looks like
# one is swapped in turn for a mark, which the format has in the zone's place.
def _with_zone($marked_format; $pattern):
  select(contains("\u0001") | not)
  | . as $text
  | [match($pattern; "g")]
  | reverse[]
  | [(try ($text[:.offset] + "\u0001" + $text[.offset + .length:] | _stock_strptime($marked_format)) catch empty), .string]
  | select(length == 2);

# A name such as CST means several zones, so without %z only UTC's names and offsets are read for %Z.
# Unix seconds are the same in every zone.
def _strptime_in_utc($format):
  . as $text
  | [$format | scan("%[-_0^#]*[0-9]*[EO]?.|[^%]+|%")] as $parts
  | ($parts | map(if startswith("%") then .[-1:] else "" end)) as $fields
  | (if $fields | index(["z"]) then "z" else "Z" end) as $zone
  | ($fields | indices([$zone])) as $places
  | if $places == [] then _stock_strptime($format)
    elif $places | length > 1 then error("format \($format | tojson) has more than one %\($zone)")
    else
      ($parts | .[$places[0]] = " \u0001" | add) as $marked_format
      | (if $zone == "z" then _offset_pattern else "(?:UTC?|GMT|\(_offset_pattern))(?! *[-+][0-9])" end) as $pattern
      | (first(_with_zone($marked_format; $pattern)) // error(
          "date \(tojson) does not match format \($format | tojson)"
          + if $zone == "Z" then ", in which %Z reads only UTC, GMT and offsets, as other names are ambiguous" else "" end
        )) as [$time, $zone_text]
      | ($zone_text | _offset_seconds) as $offset
      | if $fields | index(["s"]) then $time else ($time | _unix_time($offset; $text) | gmtime) + $time[8:] end
    end;

def strptime($format):
  if type == "string" and ($format | type == "string" and (contains("z") or contains("Z"))) then _strptime_in_utc($format)
  else _stock_strptime($format) end;

# Digits beyond microseconds are dropped: a double would round 23:59:59.999999999 up to the next day.
def _any_rfc3339:
  . as $text
  | ((strings | match("\\A[ \t\r\n]*([-0-9]+)[Tt ]([0-9:]+)(?:[.,]([0-9]+))?(z|\(_offset_pattern))[ \t\r\n]*\\z"))
      // error("date \(tojson) is not a time with a zone, such as \"2027-01-02T08:18:06Z\" or \"2027-01-02T10:18:06.18+02:00\""))
  | [.captures[].string] as [$day, $clock, $fraction, $zone]
  | try ("\($day)T\($clock)" | _stock_strptime("%Y-%m-%dT%H:%M:%S"))
    catch error("date \($text | tojson) needs a valid year, month, day, hour, minute and second")
  | _unix_time($zone | _offset_seconds; $text)
  | if $fraction then (. * 1000000 + (($fraction + "00000")[:6] | tonumber)) / 1000000 end;

# A time that todate writes back unchanged needs no regular expression, which is the slow part.
def fromdateiso8601: . as $text | (try (_stock_fromdate | select(todate == $text)) catch empty) // _any_rfc3339;
def fromdate: fromdateiso8601;
