<document><p><pPr><pStyle val="h"/></pPr><r><t>Records &amp; staff</t></r></p>
<p><pPr><del/></pPr><r><t>7</t><tab/><noBreakHyphen/><br/></r></p><p><r><vertAlign val="superscript"/><position val="4"/><t>th</t></r><moveFrom><t>a</t></moveFrom></p>
<tbl><tr><tc><vMerge val="restart"/><p><t>A</t></p></tc><tc><gridSpan val="2"/><p><t><![CDATA[B]]></t></p></tc></tr><tr><tc><vMerge/></tc><tc><p><t>1</t></p></tc></tr></tbl>
<extent cx="6000000" cy="6000000"/><blip/><imagedata/><altChunk/></document>
<styles><style styleId="h"><name val="heading 2"/></style></styles>
